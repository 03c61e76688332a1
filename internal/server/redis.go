package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"github.com/gqlonce/gqlonce/store/redisstore"
)

func (s Storage) openRedis(ctx context.Context) (*records, error) {
	client, location, err := newRedisClient(s.RedisURL)
	if err != nil {
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	options := []redisstore.Option{redisstore.WithLogger(*zerolog.Ctx(ctx))}
	if s.RedisAllowEviction {
		options = append(options, redisstore.AllowEviction())
	}
	if s.RedisAllowDataLoss {
		options = append(options, redisstore.AllowDataLoss())
	}
	opened, err := redisstore.New(ctx, client, options...)
	if err != nil {
		client.Close()
		if errors.Is(err, redisstore.ErrEvicts) {
			err = fmt.Errorf("%w (this server's override is --redis-allow-eviction)", err)
		}
		if errors.Is(err, redisstore.ErrForgets) {
			err = fmt.Errorf("%w (this server's override is REDIS_ALLOW_DATA_LOSS=true, or --redis-allow-data-loss)", err)
		}
		return nil, fmt.Errorf("REDIS_URL: %w", err)
	}
	return &records{store: opened, location: location, close: func() { client.Close() }}, nil
}

// newRedisClient tells the three kinds of Redis apart by the URL's options, since they share their schemes.
// The location holds no credentials.
func newRedisClient(rawURL string) (client redis.UniversalClient, location string, err error) {
	u, err := parseURL(rawURL, "redis", "rediss", "unix")
	if err != nil {
		return nil, "", err
	}
	switch query := u.Query(); {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(rawURL)
		if err != nil {
			return nil, "", err
		}
		options.ContextTimeoutEnabled = true
		location = fmt.Sprintf("Redis Sentinel %s, master %s", strings.Join(options.SentinelAddrs, " "), options.MasterName)
		return redis.NewFailoverClient(options), location, nil
	case query.Has("addr"):
		options, err := redis.ParseClusterURL(rawURL)
		if err != nil {
			return nil, "", err
		}
		options.ContextTimeoutEnabled = true
		return redis.NewClusterClient(options), "Redis Cluster " + strings.Join(options.Addrs, " "), nil
	default:
		options, err := redis.ParseURL(rawURL)
		if err != nil {
			return nil, "", err
		}
		options.ContextTimeoutEnabled = true
		return redis.NewClient(options), "Redis " + options.Addr, nil
	}
}
