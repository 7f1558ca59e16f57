package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gw/gw/internal/signal/sink"
)

// producerArgument, as the first one, makes this program the contestant "producer".
const producerArgument = "-as-producer"

// producer sends a request's signals as gw's records, straight from memory and with its library's defaults.
type producer interface {
	produce(key, id, value []byte) error
	// flush waits until all are acknowledged.
	flush() error
}

func launchProducer(p *proxy) ([]string, error) {
	self, err := os.Executable()
	return []string{self, producerArgument, p.address, p.broker.kind, p.broker.address, strconv.FormatBool(p.keyed)}, err
}

// haveProduced is the load of that contestant: one request that says for how long.
func (p *proxy) haveProduced(d time.Duration) (t tally, err error) {
	began := time.Now()
	text, err := get(p.url() + "/produce/" + d.String())
	if err == nil {
		t.Succeeded, err = strconv.ParseFloat(string(text), 64)
	}
	t.Seconds = time.Since(began).Seconds()
	return t, err
}

func serveProducer(address, kind, brokerAddress string, keyed bool) error {
	connect := newKafkaProducer
	if kind == "nats" {
		connect = newNATSProducer
	}
	to, err := connect(brokerAddress)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/produce/{duration}", func(w http.ResponseWriter, r *http.Request) {
		d, _ := time.ParseDuration(r.PathValue("duration"))
		n, err := produceFor(to, d, keyed)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, n)
	})
	return (&http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

func produceFor(to producer, d time.Duration, keyed bool) (n int, err error) {
	var values, keys [eventsInRequest][]byte
	for i, event := range events() {
		values[i] = []byte(event)
		if keyed {
			keys[i] = []byte(userOf(i))
		}
	}
	run := rand.Uint64()
	for end := time.Now().Add(d); time.Now().Before(end); {
		ids := make([]byte, 0, len(values)*sink.UUIDLength)
		for i, value := range values {
			n++
			ids = sink.AppendUUID(ids, run, uint64(n))
			if err := to.produce(keys[i], ids[i*sink.UUIDLength:], value); err != nil {
				return n, err
			}
		}
	}
	return n, to.flush()
}

// failure keeps an error that a library reports later.
type failure struct{ last atomic.Pointer[error] }

func (f *failure) note(err error) {
	if err != nil {
		f.last.Store(new(err))
	}
}

func (f *failure) err() error {
	if last := f.last.Load(); last != nil {
		return *last
	}
	return nil
}

type kafkaProducer struct {
	client *kgo.Client
	done   func(*kgo.Record, error)
	failure
}

func newKafkaProducer(address string) (_ producer, err error) {
	k := new(kafkaProducer)
	k.done = func(_ *kgo.Record, err error) { k.note(err) }
	k.client, err = kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic))
	return k, err
}

func (k *kafkaProducer) produce(key, id, value []byte) error {
	k.client.Produce(context.Background(), &kgo.Record{Key: key, Value: value, Headers: []kgo.RecordHeader{{Key: "id", Value: id}}}, k.done)
	return nil
}

func (k *kafkaProducer) flush() error {
	k.note(k.client.Flush(context.Background()))
	return k.err()
}

type natsProducer struct {
	js jetstream.JetStream
	failure
}

func newNATSProducer(address string) (producer, error) {
	conn, err := nats.Connect(address)
	if err != nil {
		return nil, err
	}
	n := new(natsProducer)
	n.js, err = jetstream.New(conn, jetstream.WithPublishAsyncErrHandler(func(_ jetstream.JetStream, _ *nats.Msg, err error) { n.note(err) }))
	return n, err
}

func (n *natsProducer) produce(_, id, value []byte) error {
	_, err := n.js.PublishMsgAsync(&nats.Msg{Subject: topic, Data: value}, jetstream.WithMsgID(string(id)), jetstream.WithStallWait(time.Minute))
	return err
}

func (n *natsProducer) flush() error {
	<-n.js.PublishAsyncComplete()
	return n.err()
}
