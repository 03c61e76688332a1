package stack

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	fiberredis "github.com/gofiber/storage/redis/v3"
	"github.com/redis/go-redis/v9"
)

// FiberStorage returns gofiber's Redis storage as it comes, or handed go-redis's AutoPipeline.
func FiberStorage(stack, addr string) (*fiberredis.Storage, error) {
	if stack == Fiber {
		return fiberredis.New(fiberredis.Config{Addrs: []string{addr}}), nil
	}
	pipelined, err := redis.NewClient(&redis.Options{Addr: addr}).AutoPipeline()
	return fiberredis.NewFromConnection(pipelined), err
}

// FiberApp serves next on Fiber's own server, behind its idempotency middleware with the default settings.
// Only the header's name is changed, so that every stack gets the same request.
func FiberApp(storage fiber.Storage, next http.Handler) *fiber.App {
	app := fiber.New()
	app.Use(idempotency.New(idempotency.Config{Storage: storage, KeyHeader: "Idempotency-Key"}))
	app.Post("/", adaptor.HTTPHandler(next))
	return app
}

// TextbookGuard is "SET NX with a TTL, run, SET": no scope, fingerprint, lease, owner check or sealing.
func TextbookGuard(client *redis.Client, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Idempotency-Key")
		stored, err := client.SetArgs(r.Context(), key, "", redis.SetArgs{Mode: "NX", Get: true, TTL: 30 * time.Second}).Result()
		switch {
		case errors.Is(err, redis.Nil):
			copied := &tee{ResponseWriter: w}
			next.ServeHTTP(copied, r)
			client.Set(r.Context(), key, copied.body.Bytes(), 24*time.Hour)
		case err != nil || stored == "":
			w.WriteHeader(http.StatusConflict)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(stored))
		}
	})
}

type tee struct {
	http.ResponseWriter
	body bytes.Buffer
}

func (t *tee) Write(p []byte) (int, error) {
	t.body.Write(p)
	return t.ResponseWriter.Write(p)
}
