-- files --
SELECT path, digest FROM documents WHERE is_file AND path > %(after)s ORDER BY path LIMIT %(limit)s;

-- size --
SELECT (SELECT coalesce(sum(memories), 0) FROM shelves WHERE kind IN ('file', 'record', 'decision')) AS chunks,
    (SELECT count(*) FROM documents) AS sources, search_event AS event FROM store;

-- chunks --
SELECT m.id, m.fingerprint FROM documents d JOIN memories m ON m.reader = d.reader AND m.thread = d.path AND m.thread <> ''
WHERE d.path = ANY(%(paths)s::text[]) AND m.kind IN ('file', 'record', 'decision');

-- remove --
DELETE FROM documents WHERE path = ANY(%(paths)s::text[]);

-- keep --
INSERT INTO documents SELECT * FROM jsonb_populate_recordset(NULL::documents, %(rows)s);

-- advance --
UPDATE store SET search_event = %(event)s WHERE search_event < %(event)s RETURNING true;
