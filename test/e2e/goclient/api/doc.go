// Package api is a genqlient client, generated from the running storefront's introspection.
package api

//go:generate go test -run TestTheClientIsCurrent . -update
