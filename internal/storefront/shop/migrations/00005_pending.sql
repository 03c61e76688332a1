-- held_until keeps other processes from a pending row while one finishes it in the background.

-- +goose Up
ALTER TABLE payments ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE top_ups ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sms_messages ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;

DROP INDEX top_ups_pending;
CREATE INDEX payments_pending ON payments (held_until) WHERE status = 'PENDING';
CREATE INDEX top_ups_pending ON top_ups (held_until) WHERE status = 'PENDING';
CREATE INDEX sms_messages_pending ON sms_messages (held_until) WHERE status = 'PENDING';
