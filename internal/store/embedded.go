package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// startEmbedded runs a one-member etcd that listens on nothing: the only way in is the client returned.
func startEmbedded(ctx context.Context, dir string, log *slog.Logger) (_ *clientv3.Client, stop func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, fmt.Errorf("making etcd's folder: %w: check storm.local.dir", err)
	}
	// etcd itself would wait for ever on a folder that is in use.
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, nil, fmt.Errorf("another nimbus is using %s: stop it, or set another storm.local.dir", dir)
	} else if err != nil {
		return nil, nil, fmt.Errorf("locking etcd's folder: %w", err)
	}

	level := zap.NewAtomicLevelAt(zap.ErrorLevel)
	cfg := embed.NewConfig()
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zapTo(log, level))
	// A lone member still waits out an election timeout before it serves.
	cfg.TickMs, cfg.ElectionMs = 20, 100
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModeRevision, "100"
	// There is no follower to catch up, so little of the log need stay in memory.
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = 200, 10
	cfg.MaxWalFiles, cfg.MaxSnapFiles = 2, 2

	etcd, err := embed.StartEtcd(cfg)
	if err != nil {
		lock.Close()
		return nil, nil, fmt.Errorf("starting the embedded etcd in %s: %w", dir, err)
	}
	stop = func() {
		level.SetLevel(zap.FatalLevel) // it reports its own shutdown as errors
		etcd.Close()
		lock.Close()
	}
	select {
	case <-etcd.Server.ReadyNotify():
		return v3client.New(etcd.Server), stop, nil
	case <-ctx.Done():
		stop()
		return nil, nil, fmt.Errorf("waiting for the embedded etcd in %s: %w", dir, context.Cause(ctx))
	}
}

// zapTo passes etcd's log on to ours.
func zapTo(log *slog.Logger, level zapcore.LevelEnabler) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg"})
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(etcdLog{log}), level))
}

type etcdLog struct{ *slog.Logger }

func (l etcdLog) Write(line []byte) (int, error) {
	// A new member says this if it looks before its first flush, and then tries again.
	if !bytes.Contains(line, []byte("missing term information")) {
		l.Error("the embedded etcd reports an error", "error", string(bytes.TrimSpace(line)))
	}
	return len(line), nil
}
