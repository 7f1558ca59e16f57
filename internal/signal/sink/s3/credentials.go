package s3

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const fetchTimeout = 10 * time.Second

var errNoCredentials = errors.New("found no AWS credentials in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, in the shared files, or without $AWS_PROFILE by a role")

// chain looks where AWS's own programs do. The library's goes on unsigned if it finds nothing, and hides why.
type chain struct {
	credentials.Provider // the one that had credentials, or nil
	providers            []credentials.Provider
}

func newCredentials() *credentials.Credentials {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	namesRole := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	// A profile that has no credentials must not leave gw with the machine's.
	if os.Getenv("AWS_PROFILE") == "" && (namesRole || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")) {
		// The library does not end a fetch with its attempt.
		client := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{Proxy: proxyForTokenService, DisableKeepAlives: true}}
		providers = append(providers, &credentials.IAM{Client: client})
	}
	return credentials.New(&chain{providers: providers})
}

// proxyForTokenService keeps the plain HTTP of a machine's own credentials from any proxy.
func proxyForTokenService(r *http.Request) (*url.URL, error) {
	if r.URL.Scheme != "https" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

// RetrieveWithCredContext implements credentials.Provider.
func (c *chain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	failure := errNoCredentials
	for _, provider := range c.providers {
		value, err := provider.RetrieveWithCredContext(cc)
		if err == nil && value.AccessKeyID != "" && value.SecretAccessKey != "" {
			c.Provider = provider
			return value, nil
		}
		if _, isRole := provider.(*credentials.IAM); isRole && err != nil { // a file's error may quote a key
			failure = fmt.Errorf("%w (%.200s)", errNoCredentials, err.Error())
		}
	}
	return credentials.Value{}, failure
}

// IsExpired implements credentials.Provider.
func (c *chain) IsExpired() bool { return c.Provider == nil || c.Provider.IsExpired() }
