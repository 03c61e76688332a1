// Package entshop is a generated gqlgen server over a generated ent client, for tests under entgql's Transactioner.
package entshop

//go:generate go run entc.go
//go:generate go tool gqlgen generate
