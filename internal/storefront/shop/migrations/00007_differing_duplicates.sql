-- +goose Up
-- Whether the duplicate's body was not that of the event that was kept.
ALTER TABLE twins ADD COLUMN differs BOOLEAN NOT NULL DEFAULT FALSE;
