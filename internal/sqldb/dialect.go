// Package sqldb is what the library's SQL parts share: the two dialects, and a way of running statements that is
// durable and keeps its deadline on any pool, driver, pooler and server default. It imports no driver.
package sqldb

import (
	"strings"
	"sync"
)

// Dialect names a database.
type Dialect string

// The databases. The constants are untyped, so that each public package can give them its own type.
const (
	SQLite     = "sqlite"
	PostgreSQL = "postgres"
)

const (
	// synchronous is the setting that waits for the disk, and for a synchronous standby if there is one.
	// Only remote_apply is stronger than "on".
	synchronous = `CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END`
	// durable applies it until the transaction ends, so no other user of the connection meets it.
	durable = `set_config('synchronous_commit', ` + synchronous + `, true) IS NOT NULL`
)

// words hold all that differs. SQLite gets ?n for $n, since some of its drivers bind $2 by where it first appears.
var words = map[Dialect]*strings.Replacer{
	SQLite: strings.NewReplacer(
		"$", "?",
		"{bytes}", "BLOB",
		"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT",
		"{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
		"{durable}", "TRUE",
	),
	PostgreSQL: strings.NewReplacer(
		"{bytes}", "BYTEA",
		"{serial}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
		"{now}", "CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)",
		"{durable}", durable,
		"{synchronous}", synchronous,
	),
}

// translations holds the results of [Dialect.SQL]. Statements never hold values, so there are few.
var translations sync.Map

type translation struct {
	dialect   Dialect
	statement string
}

// Known reports whether d is one of the databases.
func (d Dialect) Known() bool { return words[d] != nil }

// SQL translates a statement, or returns "" for an unknown dialect. Besides parameters written $1, it may hold:
//
//	{bytes}        the type of a byte string
//	{serial}       the type of a primary key that the database numbers
//	{now}          the database's clock, in Unix milliseconds
//	{durable}      a true condition that, once evaluated, makes PostgreSQL commit this transaction synchronously
//	{synchronous}  the value that {durable} gives to synchronous_commit, on PostgreSQL only
func (d Dialect) SQL(statement string) string {
	if !d.Known() {
		return ""
	}
	key := translation{d, statement}
	text, ok := translations.Load(key)
	if !ok {
		text, _ = translations.LoadOrStore(key, words[d].Replace(statement))
	}
	return text.(string)
}
