# The application's own module, unchanged. gw reads the endpoints and skips the rest.
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/*
  urlPathTemplate: http://localhost:8000/functions/{function.name}
  transport:
    type: io.statefun.transports.v1/async
    call: 1 min
    connect: 2 sec
---
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/payment
  urlPathTemplate: http://localhost:8001/statefun
  maxNumBatchRequests: 500
  transport:
    type: io.statefun.transports.v1/async
    call: 30 sec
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
