-- +goose Up
-- The carrier does not deduplicate, so a reference is not unique.
ALTER TABLE sandbox_parcels ADD COLUMN reference TEXT;
CREATE INDEX sandbox_parcels_by_reference ON sandbox_parcels (reference);
