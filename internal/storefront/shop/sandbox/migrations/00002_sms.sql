-- +goose Up
CREATE TABLE sandbox_sms_keys (
    idempotency_key TEXT PRIMARY KEY,
    used_at         BIGINT NOT NULL -- Microseconds since 1970.
);

-- One row for each message that a phone would have shown.
CREATE TABLE sandbox_sms (
    idempotency_key TEXT NOT NULL,
    recipient       TEXT NOT NULL,
    body            TEXT NOT NULL
);
