-- +goose Up
CREATE TABLE sms_messages (
    id             TEXT PRIMARY KEY,
    workspace_id   TEXT NOT NULL REFERENCES workspaces,
    downstream_key TEXT NOT NULL UNIQUE,
    recipient      TEXT NOT NULL,
    body           TEXT NOT NULL,
    status         TEXT NOT NULL CHECK (status IN ('PENDING', 'SENT')),
    created_at     BIGINT NOT NULL
);
CREATE INDEX sms_messages_by_age ON sms_messages (workspace_id, created_at, id);
