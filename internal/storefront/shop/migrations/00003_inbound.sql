-- A wallet's sums are whole US cents, so that SQL can add them exactly.

-- +goose Up
CREATE TABLE wallets (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces,
    active       BOOLEAN NOT NULL,
    cents        BIGINT NOT NULL
);
-- Every workspace so far is a sandbox workspace.
INSERT INTO wallets (workspace_id, active, cents) SELECT id, TRUE, 2000 FROM workspaces;

-- Running totals of the debits, so that nothing sums them.
CREATE TABLE wallet_months (
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    month        TEXT NOT NULL, -- 2030-01, in UTC.
    cents        BIGINT NOT NULL,
    debits       BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, month)
);

CREATE TABLE top_ups (
    id             TEXT PRIMARY KEY,
    workspace_id   TEXT NOT NULL REFERENCES workspaces,
    downstream_key TEXT NOT NULL UNIQUE,
    method         TEXT NOT NULL,
    amount         TEXT NOT NULL,
    status         TEXT NOT NULL CHECK (status IN ('PENDING', 'SUCCEEDED', 'DECLINED')),
    created_at     BIGINT NOT NULL
);
CREATE INDEX top_ups_pending ON top_ups (workspace_id) WHERE status = 'PENDING';

CREATE TABLE sources (
    name         TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    settings     TEXT NOT NULL, -- JSON.
    secret       TEXT NOT NULL,
    old_secret   TEXT,          -- Set during a rotation.
    removed      BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE inbox (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    source       TEXT NOT NULL,
    event_id     TEXT NOT NULL,
    reply        TEXT,          -- The auto-reply that was due when the event arrived.
    event        TEXT NOT NULL, -- JSON, which can hold any bytes that a sender sent.
    UNIQUE (source, event_id)
);
CREATE INDEX inbox_by_age ON inbox (workspace_id, id);

CREATE TABLE debits (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    message_id   TEXT NOT NULL UNIQUE REFERENCES inbox,
    cents        BIGINT NOT NULL,
    created_at   BIGINT NOT NULL
);
CREATE INDEX debits_by_age ON debits (workspace_id, id);

CREATE TABLE keywords (
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    folded       TEXT NOT NULL,
    keyword      TEXT NOT NULL,
    reply        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, folded)
);

CREATE TABLE webhooks (
    id             TEXT PRIMARY KEY,
    workspace_id   TEXT NOT NULL UNIQUE REFERENCES workspaces,
    downstream_key TEXT NOT NULL,
    url            TEXT NOT NULL,
    secret         TEXT NOT NULL,
    created_at     BIGINT NOT NULL
);

CREATE TABLE forwards (
    message_id   TEXT PRIMARY KEY REFERENCES inbox,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    status       TEXT NOT NULL CHECK (status IN ('PENDING', 'DELIVERED', 'FAILED')),
    attempts     INTEGER NOT NULL DEFAULT 0,
    reason       TEXT NOT NULL DEFAULT '',
    due_at       BIGINT NOT NULL -- While pending, its next attempt or the end of its lease. Afterwards, when it ended.
);
CREATE INDEX forwards_due ON forwards (workspace_id, due_at) WHERE status = 'PENDING';
CREATE INDEX forwards_failed ON forwards (message_id) WHERE status = 'FAILED';

CREATE TABLE twins (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL,
    source       TEXT NOT NULL,
    lock_key     TEXT NOT NULL,
    event_id     TEXT NOT NULL,
    first_at     BIGINT NOT NULL,
    dropped_at   BIGINT NOT NULL
);
CREATE INDEX twins_by_workspace ON twins (workspace_id, dropped_at);
CREATE INDEX twins_by_age ON twins (dropped_at);
