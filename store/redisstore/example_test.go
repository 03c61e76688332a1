package redisstore_test

import (
	"context"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/store/redisstore"
)

// This needs a Redis, started with --appendonly yes --appendfsync always.
func ExampleNew() {
	ctx := context.Background()
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"}) // or a failover or cluster client

	records, err := redisstore.New(ctx, client, redisstore.WithPrefix("shop:idempotency:"))
	if err != nil {
		log.Fatal(err)
	}
	g, err := guard.New(guard.Config{Store: records, Scope: func(context.Context) string { return "account-1" }})
	if err != nil {
		log.Fatal(err)
	}

	// Serve. On exit the guard stops first, since it may still have records to write.
	if err := g.Shutdown(ctx); err != nil {
		log.Print(err)
	}
	client.Close()
}
