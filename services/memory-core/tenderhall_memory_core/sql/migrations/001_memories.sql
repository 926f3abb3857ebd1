CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE store (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id uuid NOT NULL DEFAULT gen_random_uuid(), -- names this store's nodes in Neo4j
    event bigint NOT NULL DEFAULT 0,
    search_event bigint NOT NULL DEFAULT 0,
    tidied timestamptz NOT NULL DEFAULT now(),
    consolidated timestamptz NOT NULL DEFAULT now()
);
INSERT INTO store DEFAULT VALUES;

-- The active memories of one kind that one reader may see. The reader `all` is everyone.
CREATE TABLE shelves (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reader text NOT NULL,
    kind text NOT NULL,
    memories integer NOT NULL DEFAULT 0,
    terms bigint NOT NULL DEFAULT 0,
    UNIQUE (reader, kind)
);

CREATE TABLE memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shelf integer NOT NULL,
    reader text NOT NULL,
    agent text NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    about text NOT NULL, -- the task that it was learned on; indexed with the text
    subject text NOT NULL,
    author text NOT NULL,
    thread text NOT NULL,
    position integer NOT NULL,
    at timestamptz NOT NULL,
    ref text NOT NULL,
    occasion text NOT NULL, -- the same words on another occasion are no duplicate
    run text NOT NULL,
    tender text NOT NULL,
    lane text NOT NULL,
    repo text NOT NULL,
    verified boolean NOT NULL,
    warning boolean NOT NULL,
    valence real NOT NULL,
    fingerprint text NOT NULL,
    terms text[] NOT NULL,
    asks boolean NOT NULL,
    ends_asking boolean NOT NULL,
    tells_time boolean NOT NULL,
    q double precision NOT NULL DEFAULT 0.5,
    recalls integer NOT NULL DEFAULT 0,
    recalled_at timestamptz,
    session integer NOT NULL, -- its agent's count of sessions when it was stored or last used
    core boolean NOT NULL DEFAULT false,
    state text NOT NULL DEFAULT 'active',
    replaced_by bigint
);
CREATE UNIQUE INDEX ON memories (fingerprint) WHERE state = 'active';
CREATE INDEX ON memories (reader, thread, position) WHERE thread <> '';
CREATE INDEX ON memories (shelf, at) WHERE state = 'active';
CREATE INDEX ON memories (shelf, subject) WHERE state = 'active' AND subject <> '';
CREATE INDEX ON memories (reader) WHERE core;
CREATE INDEX ON memories (reader) WHERE state = 'forgotten';
CREATE INDEX ON memories (agent, id);
CREATE INDEX ON memories (tender) WHERE tender <> '';
CREATE INDEX ON memories (replaced_by) WHERE replaced_by IS NOT NULL;

-- Every run that said it. With no run, the operator did, or an agent outside a run.
CREATE TABLE sources (
    memory bigint REFERENCES memories ON DELETE CASCADE,
    run text,
    PRIMARY KEY (memory, run)
);
CREATE INDEX ON sources (run);

-- BM25's inverted index. `dilution` is length / count, so that a term's best matches come first.
CREATE TABLE postings (
    shelf integer,
    term text COLLATE "C",
    dilution real,
    memory bigint,
    count integer NOT NULL,
    PRIMARY KEY (shelf, term, dilution, memory) INCLUDE (count)
);
CREATE TABLE vocabulary (
    shelf integer,
    term text COLLATE "C",
    memories integer NOT NULL,
    PRIMARY KEY (shelf, term)
) WITH (fillfactor = 70);

-- Each embedding model has its own table of vectors, `vectors_<id>`.
CREATE TABLE spaces (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    model text NOT NULL,
    digest text NOT NULL,
    dimension integer NOT NULL,
    baseline double precision NOT NULL, -- the cosine of texts that have nothing in common
    retired timestamptz,
    UNIQUE (model, digest, dimension)
);
CREATE UNIQUE INDEX ON spaces ((true)) WHERE retired IS NULL;

CREATE TABLE unembedded (
    memory bigint PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    tries integer NOT NULL DEFAULT 0,
    due timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON unembedded (due, memory);
CREATE TABLE unlinked (memory bigint PRIMARY KEY REFERENCES memories ON DELETE CASCADE);

-- Writers take turns, so ids rise in the order of commit, and one id says how far Neo4j has come.
CREATE TABLE edges (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    target bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    type text NOT NULL,
    weight real NOT NULL,
    UNIQUE (source, target, type),
    CHECK (source <> target)
);
CREATE INDEX ON edges (target);

CREATE TABLE communities (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reader text NOT NULL,
    members bigint[] NOT NULL, -- the best connected first
    summary text NOT NULL,
    by_model boolean NOT NULL
);
CREATE INDEX ON communities (reader);
CREATE TABLE memberships (
    memory bigint PRIMARY KEY,
    community bigint NOT NULL REFERENCES communities ON DELETE CASCADE
);
CREATE INDEX ON memberships (community);
-- How many of a reader's edges and members have changed since its communities were found.
CREATE TABLE regroupings (reader text PRIMARY KEY, changes integer NOT NULL);

CREATE TABLE tenders (
    id text PRIMARY KEY,
    title text NOT NULL,
    body text NOT NULL,
    lane text NOT NULL,
    repo text NOT NULL,
    kin text[] NOT NULL,
    is_mail boolean NOT NULL
);

-- The queue of sleeps: a run is due while `outcome` differs from `slept_on`.
CREATE TABLE runs (
    id text PRIMARY KEY,
    event bigint NOT NULL,
    agent text NOT NULL,
    tender text NOT NULL,
    title text NOT NULL,
    body text NOT NULL,
    lane text NOT NULL,
    repo text NOT NULL,
    ended timestamptz NOT NULL,
    report text NOT NULL,
    reason text NOT NULL,
    memories bigint[] NOT NULL,
    outcome text NOT NULL,
    slept_on text NOT NULL DEFAULT '',
    unread boolean NOT NULL DEFAULT false, -- by the local model
    tokens integer NOT NULL DEFAULT 0
);
CREATE INDEX ON runs (event) WHERE outcome <> slept_on;
CREATE INDEX ON runs (event) WHERE unread;
CREATE INDEX ON runs (tender);
CREATE TABLE parked (event bigint PRIMARY KEY, problem text NOT NULL);

-- What a run's outcome did to each memory's utility, so that it can be undone.
CREATE TABLE uses (
    run text,
    memory bigint REFERENCES memories ON DELETE CASCADE,
    change double precision NOT NULL,
    passed boolean NOT NULL,
    PRIMARY KEY (run, memory)
);
CREATE INDEX ON uses (memory);

-- For Idempotency-Key.
CREATE TABLE replies (request text PRIMARY KEY, reply text NOT NULL, at timestamptz NOT NULL DEFAULT now());

CREATE TABLE minds (agent text PRIMARY KEY, mind jsonb NOT NULL);

CREATE TABLE documents (
    path text PRIMARY KEY,
    digest text NOT NULL,
    reader text NOT NULL,
    is_file boolean NOT NULL
);
