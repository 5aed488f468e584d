package redis

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strings"
)

// storeConfig is topology.state.provider.config.
type storeConfig struct {
	Settings
	Prefix string `json:"prefix"`

	JedisPool    *jedisPool    `json:"jedisPoolConfig"`
	JedisCluster *jedisCluster `json:"jedisClusterConfig"`
	// Storm's other keys name Java classes, and have no effect.
	KeyClass             string `json:"keyClass"`
	ValueClass           string `json:"valueClass"`
	KeySerializerClass   string `json:"keySerializerClass"`
	ValueSerializerClass string `json:"valueSerializerClass"`
}

type jedisPool struct {
	Host     string  `json:"host"`
	Port     *uint16 `json:"port"`
	Timeout  uint32  `json:"timeout"`
	Database uint32  `json:"database"`
	Password string  `json:"password"`
}

type jedisCluster struct {
	Nodes           []string `json:"nodes"`
	Timeout         uint32   `json:"timeout"`
	MaxRedirections uint8    `json:"maxRedirections"`
	Password        string   `json:"password"`
}

func parseStoreConfig(text []byte) (s Settings, prefix string, err error) {
	var c storeConfig
	if len(bytes.TrimSpace(text)) > 0 {
		if err := decodeObject(text, "", reflect.ValueOf(&c).Elem()); err != nil {
			return s, "", err
		}
	}
	if strings.ContainsAny(c.Prefix, "{}") {
		return s, "", errors.New(`"prefix" has a brace, which would change the keys' hash slots: remove it`)
	}
	s, err = c.settings()
	return s, cmp.Or(c.Prefix, "stormcell"), err
}

// settings translates Storm's forms. As in Storm, the single server wins if there are both.
func (c storeConfig) settings() (Settings, error) {
	s := c.Settings
	switch pool, cluster := c.JedisPool, c.JedisCluster; {
	case pool == nil && cluster == nil:
	case s.URL != "" || s.Cluster != nil:
		return s, errors.New(`"url" or "cluster" is set beside "jedisPoolConfig" or "jedisClusterConfig": keep one`)
	case pool != nil:
		address := net.JoinHostPort(cmp.Or(pool.Host, "localhost"), fmt.Sprint(*cmp.Or(pool.Port, new(uint16(6379)))))
		s.URL = fmt.Sprintf("redis://%s/%d", address, pool.Database)
		if _, err := parseURL(s.URL); err != nil || !isAddress(address) {
			return s, errors.New(`"jedisPoolConfig" has a bad "host" or "port": give a bare name or address, and a port from 1 to 65535`)
		}
		s.Password, s.TimeoutMS = cmp.Or(pool.Password, s.Password), cmp.Or(pool.Timeout, s.TimeoutMS)
	default:
		s.Cluster, s.MaxRedirects = cluster.Nodes, cmp.Or(cluster.MaxRedirections, s.MaxRedirects)
		s.Password, s.TimeoutMS = cmp.Or(cluster.Password, s.Password), cmp.Or(cluster.Timeout, s.TimeoutMS)
		return s, checkNodes("jedisClusterConfig.nodes", s.Cluster)
	}
	return s, nil
}
