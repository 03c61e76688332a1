-- One dialect for SQLite and PostgreSQL. Amounts are decimal text, since SQLite's NUMERIC is a float.
-- Times are microseconds since 1970.

-- +goose Up
CREATE TABLE workspaces (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE tokens (
    sha256       TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    created_at   BIGINT NOT NULL
);

CREATE TABLE orders (
    id             TEXT PRIMARY KEY,
    workspace_id   TEXT NOT NULL REFERENCES workspaces,
    downstream_key TEXT NOT NULL UNIQUE,
    external_id    TEXT,
    currency_code  TEXT NOT NULL,
    grand_total    TEXT NOT NULL,
    canceled       BOOLEAN NOT NULL DEFAULT FALSE,
    created_at     BIGINT NOT NULL,
    UNIQUE (workspace_id, external_id)
);
CREATE INDEX orders_by_age ON orders (workspace_id, created_at, id);

CREATE TABLE refunds (
    id             TEXT PRIMARY KEY,
    order_id       TEXT NOT NULL REFERENCES orders,
    downstream_key TEXT NOT NULL UNIQUE,
    amount         TEXT NOT NULL,
    note           TEXT,
    created_at     BIGINT NOT NULL
);
CREATE INDEX refunds_by_order ON refunds (order_id);

-- A payment is one request to the processor. Its subject is the order that it charges, or the refund that it pays out.
CREATE TABLE payments (
    id             TEXT PRIMARY KEY,
    order_id       TEXT NOT NULL REFERENCES orders,
    subject_id     TEXT NOT NULL,
    downstream_key TEXT NOT NULL UNIQUE,
    method         TEXT NOT NULL,
    amount         TEXT NOT NULL,
    status         TEXT NOT NULL CHECK (status IN ('PENDING', 'SUCCEEDED', 'DECLINED')),
    created_at     BIGINT NOT NULL
);
CREATE INDEX payments_by_order ON payments (order_id);
-- Whatever the code does, only one payment for a subject can move money.
CREATE UNIQUE INDEX payments_one_live ON payments (subject_id) WHERE status <> 'DECLINED';

CREATE TABLE shipments (
    id              TEXT PRIMARY KEY,
    order_id        TEXT NOT NULL REFERENCES orders,
    service_level   TEXT NOT NULL,
    tracking_number TEXT,
    created_at      BIGINT NOT NULL
);
CREATE INDEX shipments_by_order ON shipments (order_id);
