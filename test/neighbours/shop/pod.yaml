terminationGracePeriodSeconds: 35
containers:
  - name: api
    lifecycle:
      preStop:
        exec:
          command: [sleep, "5"] # until the load balancer has stopped sending requests
