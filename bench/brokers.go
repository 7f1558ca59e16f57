package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kfake"
)

const (
	topic           = "events"
	topicPartitions = 6
	eventsInRequest = 500
	// natsRequests a second are what NATS keeps up with. gw stores ten times as many, and the backlog would take minutes.
	natsRequests = 300
)

// broker is Kafka or NATS, on the load's core.
type broker struct {
	kind, address string
	count         func() int64 // of the signals that it has taken
}

func brokerScenarios() []scenario {
	delivered := contestant{name: "gw-delivered", program: "gw", vary: func(s *setup) { s.ack, s.prepare = "delivered", startKafka }}
	return []scenario{
		toBroker("kafka-batches", "Requests of 500 signals to Kafka", startKafka, false, 0),
		toBroker("kafka-keyed", "The same, with 100 keys", startKafka, true, 0),
		toBroker("nats-batches", "Requests of 500 signals to NATS", startNATS, false, natsRequests),
		toBroker("nats-keyed", "The same, with 100 keys", startNATS, true, natsRequests),
		{"kafka-one", "One signal in each request, acknowledged by Kafka; nginx proxies it", cpu,
			setup{signals: true, load: load{calls: []call{smallSignal}}}, []contestant{delivered, usualThree[1]}},
	}
}

// toBroker sends stored signals at storedRate requests a second, or for 0 as fast as gw takes them.
func toBroker(name, about string, start func(*proxy) error, keyed bool, storedRate int) scenario {
	request := call{path: smallSignal.path, size: smallBody, text: strings.Join(events(), "\n")}
	stored, delivered := withAck("stored"), withAck("delivered")
	stored.against, delivered.against = "producer", "producer"
	if storedRate > 0 {
		stored.vary = func(s *setup) { s.ack, s.tool, s.rate = "stored", "pace", storedRate }
	}
	s := setup{signals: true, wholeCore: true, keyed: keyed, prepare: start, load: load{connections: 8, calls: []call{request}}}
	return scenario{name, about, cpu, s, []contestant{stored, delivered, {name: "producer", program: "producer", vary: func(s *setup) { s.tool = "producer" }}}}
}

// events returns the signals of one request. They differ, so that compression has real work.
func events() (all []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range eventsInRequest {
		all = append(all, fmt.Sprintf(`{"user":"%s","type":"order.placed","session":"%016x%016x","time":%d,"amount":%d.%02d,`+
			`"page":"https://shop.example/products/%d?ref=search","agent":"Mozilla/5.0 (X11; Linux x86_64)"}`,
			userOf(n), random.Uint64(), random.Uint64(), 1767225600000+random.IntN(1e6), random.IntN(500), random.IntN(100), random.IntN(1e5)))
	}
	return all
}

func userOf(event int) string { return fmt.Sprint("user-", event%100) }

// useBroker has gw's signal route send to the broker.
func (c *gwConfig) useBroker(b *broker, keyed bool) {
	sink := object{"brokers": []string{b.address}, "topic": topic}
	if b.kind == "nats" {
		sink = object{"url": "nats://" + b.address, "subject": topic}
	}
	if keyed {
		c.signal["key"] = "/user"
	}
	c.top["sinks"] = object{"broker": object{b.kind: sink}}
	c.routes, c.signal = append(c.routes, object{"name": "signals", "path": "/signals", "sink": "broker", "signal": c.signal}), nil
}

// startKafka runs franz-go's broker, which here counts records and keeps none.
func startKafka(p *proxy) error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(topicPartitions, topic), kfake.BlackholeProduce())
	if err != nil {
		return err
	}
	p.afterStop = cluster.Close
	p.broker = &broker{kind: "kafka", address: cluster.ListenAddrs()[0], count: func() (n int64) {
		for _, partition := range cluster.PartitionInfos(topic) {
			n += partition.HighWatermark
		}
		return n
	}}
	return nil
}

// startNATS runs a server with a stream that keeps the last few messages in memory.
func startNATS(p *proxy) error {
	address, _, err := freeAddresses()
	if err := errors.Join(err, p.rig.need("nats-server")); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	server := exec.Command("nats-server", "-js", "-sd", p.rig.dir+"/nats-"+port, "-a", host, "-p", port)
	if err := server.Start(); err != nil {
		return err
	}
	var conn *nats.Conn
	p.afterStop = func() {
		conn.Close()
		_ = server.Process.Kill() // Wait reports it
		_ = server.Wait()
	}
	err = p.rig.await("NATS to serve", func() (bool, error) {
		conn, _ = nats.Connect(address)
		return conn != nil, nil
	})
	if err != nil {
		return err
	}
	js, err := conn.JetStream(nats.MaxWait(time.Minute))
	if err != nil {
		return err
	}
	p.broker = &broker{kind: "nats", address: address, count: func() int64 {
		info, err := js.StreamInfo(topic)
		if err != nil {
			return 0 // the run then fails, as one in which nothing got through
		}
		return int64(info.State.LastSeq)
	}}
	_, err = js.AddStream(&nats.StreamConfig{Name: topic, Subjects: []string{topic}, Storage: nats.MemoryStorage, MaxMsgs: 10000, Duplicates: time.Second})
	return err
}
