package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func configWithSink(sink Sink, route Route) *Config {
	route.Name = "events"
	return &Config{
		Listeners: map[string]Listener{"main": {Address: ":8080"}},
		Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "127.0.0.1:9001"}}}},
		Sinks:     map[string]Sink{"out": sink}, Routes: []Route{route},
	}
}

func TestSinkFaultsNameTheKeyAndNoPassword(t *testing.T) {
	topic, plain := Sink{Kafka: &Kafka{Brokers: []string{"a:9092"}, Topic: "events"}}, Route{Sink: "out"}
	for _, tc := range []struct {
		sink  Sink
		route Route
		want  string
	}{
		{topic, plain, "<nil>"},
		{Sink{}, plain, "sinks.out: needs exactly one of kafka, nats, s3"},
		{Sink{Kafka: topic.Kafka, S3: &S3{}}, plain, "sinks.out: needs exactly one"},
		{Sink{Kafka: &Kafka{Topic: "a"}}, plain, "kafka.brokers: needs at least one"},
		{Sink{Kafka: &Kafka{Brokers: []string{"kafka://ann:secret@a:9092"}, Topic: "a"}}, plain, "brokers[0]: must be one host:port"},
		{Sink{Kafka: &Kafka{Brokers: []string{"a:1"}, Topic: "a b"}}, plain, "kafka.topic: needs"},
		{Sink{Kafka: &Kafka{Brokers: []string{"a:1"}, Topic: "a", SASL: &SASL{Password: "secret"}}}, plain, "sasl.user: is required"},
		{Sink{NATS: &NATS{URL: "nats://ann:secret@a:4222, tls://b", Subject: "shop.orders"}}, plain, "<nil>"},
		{Sink{NATS: &NATS{URL: "nats://ann:secret/1@a", Subject: "a"}}, plain, "nats.url: must be like"},
		{Sink{NATS: &NATS{URL: "nats://a", Subject: "shop.>"}}, plain, "nats.subject: must be like"},
		{Sink{S3: &S3{Bucket: "lake", Prefix: "day={date}/{hour}-", Endpoint: "http://a:8333/"}}, plain, "<nil>"},
		{Sink{S3: &S3{Bucket: "s3://lake"}}, plain, "s3.bucket: must be"},
		{Sink{S3: &S3{Bucket: "lake", Prefix: "{day}/"}}, plain, "braces only in {date} and {hour}"},
		{Sink{S3: &S3{Bucket: "lake", Prefix: "../a/"}}, plain, "s3.prefix: must not"},
		{Sink{S3: &S3{Bucket: "lake", Endpoint: "https://id:secret@a"}}, plain, "s3.endpoint: must be like"},
		{topic, Route{Pool: "out"}, `"out" is a sink`},
		{topic, Route{Sink: "out", Signal: &Signal{ID: &SignalID{Header: "Authorization"}}}, "id.header: Authorization holds"},
		{topic, Route{Sink: "ot"}, `there is no sink "ot"`},
		{topic, Route{Sink: "out", Pool: "app"}, "has pool and sink"},
		{topic, Route{Sink: "out", Signal: &Signal{Format: "ndjson"}}, "signal.format: has no effect with sink"},
		{topic, Route{Sink: "out", Signal: &Signal{Key: "/a", Concurrency: 2}}, "signal.concurrency: must be 1"},
		{topic, Route{Sink: "out", Signal: &Signal{ID: &SignalID{}}}, "signal.id: needs one of field and header"},
		{topic, Route{Sink: "out", Signal: &Signal{ID: &SignalID{Field: "id"}}}, "id.field: \"id\" is not a JSON Pointer"},
		{topic, Route{Sink: "out", Signal: &Signal{When: map[string][]string{"/a": {"b"}}}}, "signal.when: has no effect without internal"},
		{topic, Route{Sink: "out", Internal: true, Signal: &Signal{When: map[string][]string{"/a": nil}}}, "needs at least one value"},
	} {
		if got := fmt.Sprint(configWithSink(tc.sink, tc.route).Validate()); !strings.Contains(got, tc.want) || strings.Contains(strings.ReplaceAll(got, "secrets", ""), "secret") {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}

func TestLingerOfObjectsFitsTheAck(t *testing.T) {
	for _, tc := range []struct {
		signal Signal
		want   time.Duration
	}{{Signal{}, time.Minute}, {Signal{TTL: time.Minute}, 30 * time.Second}, {Signal{Ack: "delivered"}, time.Second}} {
		c := configWithSink(Sink{S3: &S3{Bucket: "lake"}}, Route{Sink: "out", Signal: &tc.signal})
		c.SetDefaults()
		if err := c.Validate(); err != nil || tc.signal.Linger != tc.want {
			t.Errorf("ack %s, ttl %v: got %v, %v, want %v", tc.signal.Ack, tc.signal.TTL, tc.signal.Linger, err, tc.want)
		}
	}
}

func TestIDThatNoSinkWouldGetIsAWarning(t *testing.T) {
	id := &SignalID{Field: "/id"}
	for want, signal := range []*Signal{{ID: id, Envelope: &Envelope{ID: true}}, {ID: id}} {
		if got := configWithSink(Sink{S3: &S3{Bucket: "lake"}}, Route{Sink: "out", Signal: signal}).Warnings(); len(got) != want {
			t.Errorf("got %v, want %d warnings", got, want)
		}
	}
}
