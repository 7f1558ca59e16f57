# The module for Flink: ../module.yaml with every endpoint pointed at gw.
# Each call is a little longer than gw's, so that gw's retries end first.
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/*
  urlPathTemplate: http://127.0.0.1:8080/statefun
  transport:
    type: io.statefun.transports.v1/async
    call: 70 sec
---
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/payment
  urlPathTemplate: http://127.0.0.1:8080/statefun
  maxNumBatchRequests: 500
  transport:
    type: io.statefun.transports.v1/async
    call: 40 sec
---
kind: io.statefun.kafka.v1/ingress
spec:
  id: shop/orders
  address: kafka:9092
  consumerGroupId: shop
  topics:
    - topic: orders
      valueType: shop/Order
      targets:
        - shop/cart
