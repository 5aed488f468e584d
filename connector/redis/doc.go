// Package redis keeps a topology's state in Redis, on a single server or a Cluster.
//
// Link the store into the program with t.Stores(redis.Store), set topology.state.provider to redis, and give
// topology.state.provider.config one of these forms. The last two are Apache Storm's. With none, the server is
// localhost:6379.
//
//	{"url": "redis://:secret@cache1:6379/0"}
//	{"cluster": ["cache1:7000", "cache2:7000"], "password": "secret"}
//	{"jedisPoolConfig": {"host": "cache1", "port": 6379, "timeout": 2000, "database": 0, "password": "secret"}}
//	{"jedisClusterConfig": {"nodes": ["cache1:7000"], "timeout": 2000, "maxRedirections": 5, "password": "secret"}}
//
// [Settings] has the other keys. State that Storm has written is in a Java format, and is not read.
//
// # Keys
//
//	stormcell:{NAME}:root      string  the last commit and the snapshots
//	stormcell:{NAME}:chunks    set     the ids of the chunks
//	stormcell:{NAME}:chunk:ID  string  one chunk
//
// NAME is the topology's name, escaped as in a URL's query. Clusters that share a Redis need a "prefix" each, which
// takes the place of "stormcell".
//
// A topology's keys share a hash slot, so its state must fit on one node. In return, a replica never holds a commit
// without its chunks.
//
// # Durability
//
// A commit is only as durable as Redis makes it. To lose none, run Redis with:
//
//	appendonly yes
//	appendfsync always
//	maxmemory-policy noeviction
//
// With appendfsync everysec, a power cut loses about a second of commits. With Redis's default of snapshots alone, a
// crash loses all since the last snapshot, which can be an hour. Replication is asynchronous, so a failover can lose
// the newest commits whatever the settings. The topology then goes back to an older checkpoint, and is no longer
// exactly-once: sources may have dropped the input since, and sinks have seen its output. If nothing is left, the
// topology starts afresh.
//
// The keys never expire, so the volatile eviction policies leave them alone, and a full server only holds up commits.
// The allkeys policies can evict them. A lost chunk or root is then reported as damaged state.
package redis
