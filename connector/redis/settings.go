package redis

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	defaultURL       = "redis://localhost:6379"
	defaultTimeoutMS = 5000
	defaultRedirects = 5
)

// Settings say how to reach Redis. The zero value means the server at localhost:6379.
type Settings struct {
	// URL names a single server: redis://[user:password@]host[:port][/database], or rediss:// for TLS.
	URL string `json:"url"`
	// Cluster lists one or more nodes of a Redis Cluster as host:port, in place of URL.
	Cluster []string `json:"cluster"`
	// Username and Password need no escaping, and beat those in the URL.
	Username string `json:"username"`
	Password string `json:"password"`
	// TLS encrypts connections, and checks the server against the system's certificate authorities.
	TLS bool `json:"tls"`
	// TimeoutMS is how many milliseconds a call may take, plus a second for each MiB that it moves. Zero means 5000.
	TimeoutMS uint32 `json:"timeout.ms"`
	// MaxRedirects is how often a call may be sent on to another node of a Cluster. Zero means 5.
	MaxRedirects uint8 `json:"max.redirects"`
}

func (s Settings) check() error {
	switch {
	case s.Cluster == nil:
		_, err := parseURL(s.URL)
		return err
	case s.URL != "":
		return errors.New(`"url" and "cluster" are both set: keep one`)
	}
	return checkNodes("cluster", s.Cluster)
}

// connect checks the settings. It does not wait for a server.
func (s Settings) connect() (*client, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	timeout := time.Duration(cmp.Or(s.TimeoutMS, defaultTimeoutMS)) * time.Millisecond
	// Each call has its own deadline. This one is for what go-redis does in the background.
	longest := timeout + transferTime(maxValueBytes)
	// Only a server that is named in the settings, or by its own Cluster, is ever dialled.
	stayPut := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	var encrypted *tls.Config
	if s.TLS {
		encrypted = &tls.Config{MinVersion: tls.VersionTLS12}
	}

	if s.Cluster != nil {
		return &client{
			redis: goredis.NewClusterClient(&goredis.ClusterOptions{
				Addrs: s.Cluster, Username: s.Username, Password: s.Password, TLSConfig: encrypted,
				MaxRedirects: int(cmp.Or(s.MaxRedirects, defaultRedirects)), DialerRetries: 1,
				ContextTimeoutEnabled: true, DialTimeout: timeout, ReadTimeout: longest, WriteTimeout: longest,
				MaintNotificationsConfig: stayPut,
			}),
			address: strings.Join(s.Cluster, ", "), timeout: timeout,
		}, nil
	}

	o, err := parseURL(s.URL)
	if err != nil {
		return nil, err
	}
	o.Username, o.Password = cmp.Or(s.Username, o.Username), cmp.Or(s.Password, o.Password)
	o.TLSConfig, o.DialerRetries = cmp.Or(o.TLSConfig, encrypted), cmp.Or(o.DialerRetries, 1)
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = cmp.Or(o.DialTimeout, timeout), cmp.Or(o.ReadTimeout, longest), cmp.Or(o.WriteTimeout, longest)
	o.ContextTimeoutEnabled, o.MaintNotificationsConfig = true, stayPut
	return &client{redis: goredis.NewClient(o), address: o.Addr, timeout: timeout}, nil
}

// parseURL does not quote a URL that it cannot take apart, because any piece of it could be the password.
func parseURL(text string) (*goredis.Options, error) {
	text = cmp.Or(strings.TrimSpace(text), defaultURL)
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New(`"url" is malformed: write it as redis://host:port/database, and put a password that has punctuation under "password"`)
	}
	o, err := goredis.ParseURL(text)
	if err != nil {
		return nil, fmt.Errorf(`"url" is wrong: %s: correct it`, strings.TrimPrefix(err.Error(), "redis: "))
	}
	if !isAddress(o.Addr) {
		return nil, errors.New(`"url" has a bad port: use one from 1 to 65535`)
	}
	return o, nil
}

func checkNodes(key string, nodes []string) error {
	if len(nodes) == 0 {
		return fmt.Errorf("%q is empty: list at least one node as host:port", key)
	}
	for i, node := range nodes {
		if !isAddress(node) {
			return fmt.Errorf("item %d of %q is not an address: write it as host:port", i+1, key)
		}
	}
	return nil
}

func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number > 0 && host != "" && !strings.ContainsAny(host, "@/, ")
}
