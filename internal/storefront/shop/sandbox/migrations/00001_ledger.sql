-- +goose Up
CREATE TABLE sandbox_transfers (
    idempotency_key TEXT PRIMARY KEY,
    charge_key      TEXT REFERENCES sandbox_transfers, -- Set for a refund.
    order_id        TEXT NOT NULL,
    currency_code   TEXT NOT NULL,
    amount          TEXT NOT NULL,
    declined        BOOLEAN NOT NULL
);
CREATE INDEX sandbox_transfers_by_charge ON sandbox_transfers (charge_key);

CREATE TABLE sandbox_parcels (
    tracking_number TEXT PRIMARY KEY,
    order_id        TEXT NOT NULL
);
