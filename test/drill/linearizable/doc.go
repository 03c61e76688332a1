// Package linearizable checks the stores' concurrent histories with porcupine. It has only tests.
package linearizable
