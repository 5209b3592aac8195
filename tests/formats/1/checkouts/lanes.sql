PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE tasks (
    id      TEXT PRIMARY KEY,
    name    TEXT NOT NULL UNIQUE,
    -- The time of the last change, plus 2^60 while unsettled: the order of a listing.
    rank    INTEGER NOT NULL,
    listing INTEGER NOT NULL,
    harness TEXT NOT NULL,
    session TEXT,
    doc     TEXT NOT NULL
);
INSERT INTO tasks VALUES('491c8779eaa1','branch',1798802331874,0,'shell','shell-2551a5068952301f','{"id":80386880826017,"spec":{"name":"branch","title":"echo new > new.txt; git add new.txt; git commit -qm New; echo two >> notes.txt; …","harness":"shell","directory":"/tmp/lanes-sample/state/worktrees/branch","root":"/tmp/lanes-sample/state/worktrees/branch","checkout":"worktree","worktree":{"path":"/tmp/lanes-sample/state/worktrees/branch","branch":"lanes/branch","base":"main at ad0f945","origin":"/tmp/lanes-sample/project"},"policy":"unspecified","never_asks":true,"unrestrained":true,"options":{},"timeouts":{},"adopted":null,"delegate":false,"parent":null,"after":[],"handoff_from":null,"listing":false},"created":1798802331577,"updated":1798802331874,"settled":true,"closed":false,"turns":1,"last":{"seq":1,"state":"completed","cause":"unspecified"},"urgent":null,"ticket":2,"waiting_since":1798802331872,"lane":null,"session":"shell-2551a5068952301f","has_history":true,"environment":12868006743213675824,"limits":{"startup":120000,"idle":1800000,"tool":7200000,"hard":0,"cancel":10000,"warm":600000,"background":300000,"pulse":60000},"awaiting":[],"children":[],"news":[],"reports":[],"told":null,"silenced":false,"wakes":0,"handoff_to":[],"notes":[],"baseline":{"taken":1798802331657}}');
INSERT INTO tasks VALUES('50324c452566','edit',1798802332145,0,'shell','shell-d527f0cd457a31b5','{"id":88176958186854,"spec":{"name":"edit","title":"echo theirs >> notes.txt; rm old.txt; echo KEY=second > .env; echo x > x.log","harness":"shell","directory":"/tmp/lanes-sample/project","root":"/tmp/lanes-sample/project","checkout":"shared","worktree":null,"policy":"unspecified","never_asks":true,"unrestrained":true,"options":{},"timeouts":{},"adopted":null,"delegate":false,"parent":null,"after":[],"handoff_from":null,"listing":false},"created":1798802331929,"updated":1798802332145,"settled":true,"closed":false,"turns":1,"last":{"seq":1,"state":"completed","cause":"unspecified"},"urgent":null,"ticket":4,"waiting_since":1798802332134,"lane":null,"session":"shell-d527f0cd457a31b5","has_history":true,"environment":12868006743213675824,"limits":{"startup":120000,"idle":1800000,"tool":7200000,"hard":0,"cancel":10000,"warm":600000,"background":300000,"pulse":60000},"awaiting":[],"children":[],"news":[],"reports":[],"told":null,"silenced":false,"wakes":0,"handoff_to":[],"notes":[],"baseline":{"taken":1798802331955}}');
CREATE TABLE turns (
    task    TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    seq     INTEGER NOT NULL,
    live    INTEGER NOT NULL,
    started INTEGER,
    request TEXT,
    doc     TEXT NOT NULL,
    PRIMARY KEY (task, seq)
);
INSERT INTO turns VALUES('491c8779eaa1',1,0,1798802331577,'1dd6-a99e3df174b5b214','{"key":{"task":80386880826017,"seq":1},"title":"echo new > new.txt; git add new.txt; git commit -qm New; echo two >> notes.txt; …","stage":{"ended":{"outcome":{"state":"completed","cause":"unspecified","detail":"","stderr_tail":""},"at":1798802331872}},"request":{"id":"1dd6-a99e3df174b5b214","content":16553832353137005587},"digest":[],"origin":{"traceparent":"","command":{"pid":7638,"began":1798802331348}},"tries":0,"lane":1,"created":1798802331577,"expires":null,"started":1798802331577}');
INSERT INTO turns VALUES('50324c452566',1,0,1798802331929,'1e08-1da648c4e7f0aba0','{"key":{"task":88176958186854,"seq":1},"title":"echo theirs >> notes.txt; rm old.txt; echo KEY=second > .env; echo x > x.log","stage":{"ended":{"outcome":{"state":"completed","cause":"unspecified","detail":"","stderr_tail":""},"at":1798802332134}},"request":{"id":"1e08-1da648c4e7f0aba0","content":16450390273762129571},"digest":[],"origin":{"traceparent":"","command":{"pid":7688,"began":1798802331922}},"tries":0,"lane":2,"created":1798802331929,"expires":null,"started":1798802331929}');
CREATE TABLE prompts (
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    seq  INTEGER NOT NULL,
    -- A `lanes.v1.Prompt`.
    body BLOB NOT NULL,
    PRIMARY KEY (task, seq)
);
INSERT INTO prompts VALUES('491c8779eaa1',1,X'0a646563686f206e6577203e206e65772e7478743b2067697420616464206e65772e7478743b2067697420636f6d6d6974202d716d204e65773b206563686f2074776f203e3e206e6f7465732e7478743b207072696e746620225c305c3122203e20626c6f62');
INSERT INTO prompts VALUES('50324c452566',1,X'0a4c6563686f20746865697273203e3e206e6f7465732e7478743b20726d206f6c642e7478743b206563686f204b45593d7365636f6e64203e202e656e763b206563686f2078203e20782e6c6f67');
CREATE TABLE approvals (
    id   INTEGER PRIMARY KEY,
    task TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    live INTEGER NOT NULL,
    doc  TEXT NOT NULL
);
CREATE TABLE checkouts (
    task    TEXT PRIMARY KEY,
    root    TEXT NOT NULL,
    name    TEXT NOT NULL,
    created INTEGER NOT NULL,
    -- When the last of its turns that started ended, or 0.
    worked  INTEGER NOT NULL
);
INSERT INTO checkouts VALUES('491c8779eaa1','/tmp/lanes-sample/state/worktrees/branch','branch',1798802331577,1798802331872);
INSERT INTO checkouts VALUES('50324c452566','/tmp/lanes-sample/project','edit',1798802331929,1798802332134);
CREATE TABLE lanes (id INTEGER PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE guests (session TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE verdicts (harness TEXT PRIMARY KEY, doc TEXT NOT NULL);
CREATE TABLE counters (lane INTEGER NOT NULL, approval INTEGER NOT NULL);
INSERT INTO counters VALUES(2,0);
CREATE INDEX tasks_by_rank ON tasks (listing, rank, id);
CREATE INDEX tasks_by_session ON tasks (harness, session) WHERE session IS NOT NULL;
CREATE INDEX live_turns ON turns (task) WHERE live;
CREATE INDEX turns_by_start ON turns (started) WHERE started IS NOT NULL;
CREATE UNIQUE INDEX turns_by_request ON turns (request) WHERE request IS NOT NULL;
CREATE INDEX approvals_by_task ON approvals (task);
CREATE INDEX live_approvals ON approvals (id) WHERE live;
CREATE INDEX checkouts_by_root ON checkouts (root, created);
COMMIT;
PRAGMA user_version = 1;
PRAGMA application_id = 0;
