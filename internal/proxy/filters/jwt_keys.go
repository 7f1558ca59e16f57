package filters

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxKeySetMiB = 1
	maxKeys      = 256
)

var errNoUsableKey = errors.New("the key set has no key for signatures: RSA of 2048 bits or more, EC, Ed25519 or, in a file, a secret of 32 bytes or more")

// keyList is the keys that may sign a token. It is immutable.
type keyList struct {
	keys     []jose.JSONWebKey
	digest   digest   // of the keys' text
	unusable []string // why, for each key that was passed over
}

func (l *keyList) noUsableKey() error {
	if len(l.unusable) == 0 {
		return errNoUsableKey
	}
	return fmt.Errorf("%w; %s", errNoUsableKey, l.unusable[0])
}

func parseKeyFile(text string) (*keyList, error) {
	list, err := parseKeys([]byte(text), true)
	if err == nil && len(list.keys) == 0 {
		return nil, list.noUsableKey()
	}
	return list, err
}

// parseKeys reads a JSON Web Key Set, and passes over the keys that it cannot use
// (RFC 7517, section 5). private is set for a file.
func parseKeys(text []byte, private bool) (*keyList, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(text, &set) != nil || set.Keys == nil {
		return nil, errors.New(`the text is not a JSON Web Key Set, such as {"keys": [...]}`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the key set has more than %d keys", maxKeys)
	}
	list, sum := new(keyList), sha256.New()
	for i, raw := range set.Keys {
		var members jwk
		var key jose.JSONWebKey
		err := json.Unmarshal(raw, &members)
		if members.Use != "" && members.Use != "sig" {
			continue
		}
		if err == nil {
			key, err = members.parse(private)
		}
		if err != nil {
			list.unusable = append(list.unusable, fmt.Sprintf("key %d, with the id %.80q, is not used: %.200v", i+1, members.ID, err))
			continue
		}
		list.keys = append(list.keys, key)
		sum.Write(raw)
	}
	sum.Sum(list.digest[:0])
	return list, nil
}

// verify returns the payload of a token that one of the keys has signed. l may be nil.
func (l *keyList) verify(signed *jose.JSONWebSignature) ([]byte, error) {
	if l == nil {
		return nil, errNoKeys
	}
	header, refusal := signed.Signatures[0].Header, errNewKey
	for i := range l.keys {
		key := &l.keys[i]
		named := header.KeyID != "" && key.KeyID != ""
		if named && key.KeyID != header.KeyID {
			continue
		}
		if named {
			refusal = errSignature
		}
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	return nil, refusal
}
