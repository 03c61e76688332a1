// Package databases tests the store, the queue and the outbox on PostgreSQL as it is met in production: through pgx
// and lib/pq, behind PgBouncer, over a failing network, and with other defaults.
package databases
