-- An empty customer stands for the workspace itself, so earlier tokens and orders keep their meaning.

-- +goose Up
ALTER TABLE tokens ADD COLUMN customer TEXT NOT NULL DEFAULT '';
ALTER TABLE orders ADD COLUMN customer TEXT NOT NULL DEFAULT '';
