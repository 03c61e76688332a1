package storage

import (
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// NewRedisClient tells the three kinds of Redis apart by the URL's options, since they share their schemes.
// The location holds no credentials.
func NewRedisClient(rawURL string) (client redis.UniversalClient, location string, err error) {
	u, err := ParseURL(rawURL, "redis", "rediss", "unix")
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
		return redis.NewFailoverClient(options), location + numbered(options.DB), nil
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
		return redis.NewClient(options), "Redis " + options.Addr + numbered(options.DB), nil
	}
}

// numbered names a Redis database other than the default one.
func numbered(db int) string {
	if db == 0 {
		return ""
	}
	return fmt.Sprint(", database ", db)
}
