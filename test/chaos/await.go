package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// patience is how long anything may take before it counts as a hang.
	patience   = 45 * time.Second
	tryTimeout = 3 * time.Second
	pollPeriod = 40 * time.Millisecond
)

type fatalError struct{ error }

// fatal marks an error that waiting will not mend.
func fatal(err error) error { return fatalError{err} }

// await calls try until it succeeds.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; {
		brief, cancel := context.WithTimeout(ctx, tryTimeout)
		err := try(brief)
		cancel()
		if _, hopeless := errors.AsType[fatalError](err); err == nil || hopeless {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s: %w", patience, what, err)
		}
		if err := sleep(ctx, pollPeriod); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
