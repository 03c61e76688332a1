package outside_test

import (
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/gqlonce/gqlonce/internal/testserver"
)

type service struct {
	Command     []string
	Environment map[string]string
	Ports       []string
}

// composeServices reads compose.yaml, with a new password for each variable.
func composeServices(t *testing.T) map[string]service {
	t.Helper()
	secret := rand.Text()
	text := os.Expand(read(t, "compose.yaml"), func(variable string) string {
		name, _, _ := strings.Cut(variable, ":")
		return name + secret
	})
	var file struct{ Services map[string]service }
	require.NoError(t, yaml.Unmarshal([]byte(text), &file))
	return file.Services
}

func TestComposePublishesOnlyToLoopback(t *testing.T) {
	var ports []string
	for _, s := range composeServices(t) {
		ports = append(ports, s.Ports...)
	}
	require.ElementsMatch(t, []string{"127.0.0.1:8080:8080", "127.0.0.1:8081:8080"}, ports)
}

func TestComposeReplicasReplayEachOthersAnswers(t *testing.T) {
	services, binary := composeServices(t), buildAsDocker(t)

	broker, login := testserver.RabbitMQ(t), services["rabbitmq"].Environment
	broker.Control("add_user", login["RABBITMQ_DEFAULT_USER"], login["RABBITMQ_DEFAULT_PASS"])
	broker.Control("set_permissions", login["RABBITMQ_DEFAULT_USER"], ".*", ".*", ".*")
	postgres, err := url.Parse(testserver.Postgres(t))
	require.NoError(t, err)
	local := strings.NewReplacer(
		"@redis:6379", "@"+testserver.StockRedis(t, services["redis"].Command[1:]...).Addr,
		"@postgres:5432", "@"+postgres.Host,
		"@rabbitmq:5672", "@"+broker.Addr,
	)
	container := func(name string) folder {
		f := newFolder(t)
		for variable, value := range services[name].Environment {
			if strings.HasSuffix(variable, "_URL") {
				require.NotEqual(t, value, local.Replace(value), "%s names no service", variable)
			}
			f.env = append(f.env, variable+"="+local.Replace(value))
		}
		return f
	}

	one, two := container("shop-1"), container("shop-2")
	replicas := []server{serve(t, one.command(binary)), serve(t, two.command(binary))}
	requireOrderOnce(t, one.run(binary, "workspace", "create", "demo"), replicas[0], replicas[1])
	require.Contains(t, broker.Control("list_connections", "user"), login["RABBITMQ_DEFAULT_USER"])
	for _, replica := range replicas {
		replica.Signal(syscall.SIGTERM)
		require.Zero(t, replica.Wait(), replica.Output())
	}
	require.NoDirExists(t, one.path("data"), "nothing is kept in a replica")
}
