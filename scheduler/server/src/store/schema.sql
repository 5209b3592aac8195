-- Format 2. Each `doc` is a row of the core as JSON; the other columns only find it.

CREATE TABLE tasks (
    id        TEXT PRIMARY KEY,
    name      TEXT NOT NULL UNIQUE,
    -- The time of the last change, plus 2^60 while unsettled: the order of a listing.
    rank      INTEGER NOT NULL,
    attention INTEGER NOT NULL,
    harness   TEXT NOT NULL,
    session   TEXT,
    doc       TEXT NOT NULL
);
CREATE INDEX tasks_by_rank ON tasks (rank, id);
CREATE INDEX tasks_needing_attention ON tasks (id) WHERE attention;
CREATE INDEX tasks_by_session ON tasks (harness, session) WHERE session IS NOT NULL;

-- The turns, prompts and approvals of a removed task stay until its `erase` chore has deleted them,
-- a few at a time.
CREATE TABLE turns (
    task    TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    live    INTEGER NOT NULL,
    started INTEGER,
    request TEXT,
    doc     TEXT NOT NULL,
    PRIMARY KEY (task, seq)
);
CREATE INDEX live_turns ON turns (task) WHERE live;
CREATE INDEX turns_by_start ON turns (started) WHERE started IS NOT NULL;
CREATE INDEX turns_by_request ON turns (request) WHERE request IS NOT NULL;

CREATE TABLE prompts (
    task TEXT NOT NULL,
    seq  INTEGER NOT NULL,
    -- A `lanes.v1.Prompt`, whose fields go by number.
    body BLOB NOT NULL,
    PRIMARY KEY (task, seq)
);

CREATE TABLE approvals (
    id   INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    live INTEGER NOT NULL,
    doc  TEXT NOT NULL
);
CREATE INDEX approvals_by_task ON approvals (task);
CREATE INDEX live_approvals ON approvals (id) WHERE live;

-- Who works in which git checkout. A row outlives its task while an older task's diff may name it.
CREATE TABLE checkouts (
    task    TEXT PRIMARY KEY,
    root    TEXT NOT NULL,
    name    TEXT NOT NULL,
    created INTEGER NOT NULL,
    -- When the last of its turns that started ended, or 0.
    worked  INTEGER NOT NULL
);
CREATE INDEX checkouts_by_root ON checkouts (root, created);

CREATE TABLE chores (task TEXT NOT NULL, kind TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (task, kind));
CREATE TABLE lanes (id INTEGER PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE guests (session TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE verdicts (harness TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE pauses (scope TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE quotas (harness TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE offers (harness TEXT PRIMARY KEY, doc TEXT NOT NULL);

-- What a turn used in one minute since 1970, with the cost in billionths of a dollar. A figure that
-- is not known is null. The rows outlive their task.
CREATE TABLE spending (
    minute       INTEGER NOT NULL,
    task         TEXT NOT NULL,
    seq          INTEGER NOT NULL,
    harness      TEXT NOT NULL,
    project      TEXT NOT NULL,
    input        INTEGER,
    output       INTEGER,
    cached_read  INTEGER,
    cached_write INTEGER,
    cost         INTEGER,
    PRIMARY KEY (minute, task, seq)
) WITHOUT ROWID;

-- The commands of `.lanes.toml` that a person has accepted, for each repository.
CREATE TABLE trusted (place TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (place, doc));

-- The last lane id, approval id and range of ports that were given out.
CREATE TABLE counters (lane INTEGER NOT NULL, approval INTEGER NOT NULL, ports INTEGER NOT NULL);
INSERT INTO counters VALUES (0, 0, 0);
