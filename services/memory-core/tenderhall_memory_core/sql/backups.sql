-- snapshot --
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;

-- existing --
SELECT name FROM unnest(%(names)s::text[]) WITH ORDINALITY given (name, place)
WHERE to_regclass(name) IS NOT NULL ORDER BY place;

-- event --
SELECT greatest(event, search_event) FROM store;

-- sequences --
SELECT name, reached FROM unnest(%(names)s::text[]) name
JOIN pg_attribute ON attrelid = to_regclass(name) AND attname = 'id' AND attidentity <> '',
    pg_sequence_last_value(pg_get_serial_sequence(name, 'id')::regclass) reached
WHERE reached IS NOT NULL;

-- set_sequence --
SELECT setval(pg_get_serial_sequence(%(name)s, 'id'), %(reached)s::bigint);

-- held --
SELECT count(*) FROM memories WHERE kind = ANY(%(kinds)s) AND (SELECT id::text FROM store) <> %(restore)s;

-- forget_migrations --
DELETE FROM migrations;

-- make_room --
DELETE FROM store;

-- spaces --
SELECT id AS space, dimension FROM spaces;

-- rename --
UPDATE store SET id = %(restore)s::uuid;
