-- All of it is derived from the database and the transcripts. A task is its id as a number.

-- `settled` is when the task had settled, as of its last reading. It is read again if that differs.
CREATE TABLE tasks (id INTEGER PRIMARY KEY, settled INTEGER);

-- `last_words` is NULL while only the turn's prompt has been read.
CREATE TABLE turns (
    task       INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    last_words TEXT,
    PRIMARY KEY (task, seq)
) WITHOUT ROWID;
CREATE INDEX open_turns ON turns (task, seq) WHERE last_words IS NULL;

-- Prompts and messages, folded.
CREATE TABLE texts (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, text TEXT NOT NULL);
CREATE INDEX texts_by_task ON texts (task);
-- Gives a text's task without reading the page that the text fills.
CREATE INDEX owners ON texts (id, task);

-- Which texts hold which runs of characters. Its rowids are those of `texts`.
CREATE VIRTUAL TABLE grams USING fts5(terms, content = '', detail = none, columnsize = 0, tokenize = ascii);
INSERT INTO grams (grams, rank) VALUES ('secure-delete', 1);

CREATE TABLE files (path TEXT NOT NULL, task INTEGER NOT NULL, PRIMARY KEY (path, task)) WITHOUT ROWID;
CREATE INDEX files_by_task ON files (task);
