package recipes_test

import (
	"context"
	"database/sql"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"entgo.io/contrib/entgql"
	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"github.com/99designs/gqlgen/graphql/handler"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/redis/go-redis/v9"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/gqlonce/gqlonce/guard"
	"github.com/gqlonce/gqlonce/middleware"
	"github.com/gqlonce/gqlonce/step"
	"github.com/gqlonce/gqlonce/store/redisstore"
	"github.com/gqlonce/gqlonce/test/transactions/entshop"
	"github.com/gqlonce/gqlonce/test/transactions/entshop/ent"
	"github.com/gqlonce/gqlonce/test/transactions/recipes"
	"github.com/gqlonce/gqlonce/test/transactions/recipes/queries"
)

// TestMain makes the test binary a server too, so that tests have a process to kill.
func TestMain(m *testing.M) {
	if args := os.Args; len(args) == 6 && args[1] == "serve" {
		log.Fatal(serve(context.Background(), args[2], args[3], args[4], args[5]))
	}
	m.Run()
}

var variants = []string{"sqlc inside", "sqlc around", "ent inside", "ent around", "GORM inside", "GORM around"}

// resolver is entshop's, with a recipe as its mutation under RERUN.
type resolver struct {
	entshop.Resolver
	recipe func(ctx context.Context, customer string) (int, error)
}

func (r resolver) Mutation() entshop.MutationResolver { return r }

func (r resolver) Rerun(ctx context.Context, customer string) (*ent.Order, error) {
	id, err := r.recipe(ctx, customer)
	return &ent.Order{ID: id}, err
}

func serve(ctx context.Context, variant, addr, database, redisAddr string) error {
	db := must(sql.Open("pgx", database))
	journal := must(step.New(ctx, db, step.PostgreSQL))
	client := ent.NewClient(ent.Driver(entsql.OpenDB(dialect.Postgres, db)))
	bySQLC := recipes.SQLC{DB: db, Queries: queries.New(db), Journal: journal}
	byEnt := recipes.Ent{Client: client, Journal: journal}
	byGORM := recipes.GORM{DB: must(gorm.Open(postgres.New(postgres.Config{Conn: db}))), Journal: journal}
	root := resolver{
		Resolver: func(ctx context.Context, field string) error { // The field "audit" fails until its table exists.
			if field != "audit" {
				return nil
			}
			_, err := db.ExecContext(ctx, `TABLE audits`)
			return err
		},
		recipe: map[string]func(context.Context, string) (int, error){
			"sqlc inside": bySQLC.Inside, "ent inside": byEnt.Inside, "GORM inside": byGORM.Inside,
			"sqlc around": bySQLC.Around, "ent around": byEnt.Around, "GORM around": byGORM.Around,
		}[variant],
	}

	g := must(guard.New(guard.Config{
		Store: must(redisstore.New(ctx, redis.NewClient(&redis.Options{Addr: redisAddr}))),
		Scope: func(context.Context) string { return "buyer" },
		Lease: time.Second,
	}))
	srv := handler.New(must(middleware.GraphQL(entshop.NewExecutableSchema(entshop.Config{Resolvers: root}), g)))
	srv.AddTransport(transport.POST{})
	if variant == "ent around" {
		srv.Use(entgql.Transactioner{TxOpener: client})
	} else if strings.HasSuffix(variant, "around") {
		srv.AroundResponses(recipes.InTransaction(db))
	}
	return http.ListenAndServe(addr, middleware.GraphQLHandler(srv))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
