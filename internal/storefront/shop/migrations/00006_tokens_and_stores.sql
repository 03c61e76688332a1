-- +goose Up
-- The one token that a server printed in its playground link.
ALTER TABLE tokens ADD COLUMN playground BOOLEAN NOT NULL DEFAULT FALSE;

-- Where the data that belongs with this database is kept.
CREATE TABLE stores (
    holds     TEXT PRIMARY KEY,
    locations TEXT NOT NULL -- One on each line, since one store may have several addresses.
);
