// Serve runs one instance of the application.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/gqlonce/gqlonce/test/processes/app"
)

func main() {
	var config app.Config
	flag.StringVar(&config.Addr, "addr", "", "the address to listen on")
	flag.StringVar(&config.Store, "store", "", "the URL of Redis or PostgreSQL")
	flag.StringVar(&config.Processor, "processor", "", "the URL of the payment processor")
	flag.DurationVar(&config.Lease, "lease", 0, "the guard's lease")
	flag.DurationVar(&config.Delay, "delay", 0, "how long a mutation takes")
	flag.Parse()
	log.Fatal(app.Serve(context.Background(), config))
}
