-- +goose Up
-- One row for each message that a mailbox would have shown.
CREATE TABLE sandbox_emails (
    recipient TEXT NOT NULL,
    body      TEXT NOT NULL
);
