package s3

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errNoCredentials = errors.New("found no AWS credentials in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY, in the shared files or by a role")

// chain looks where AWS's own programs do. The library's goes on unsigned if it finds nothing, and hides why.
type chain struct {
	credentials.Provider // the one that had credentials, or nil
	providers            []credentials.Provider
}

func newCredentials() *credentials.Credentials {
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	namesRole := os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	if namesRole || !strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		providers = append(providers, &credentials.IAM{})
	}
	return credentials.New(&chain{providers: providers})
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
