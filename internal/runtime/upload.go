package runtime

import (
	"context"
	"slices"

	"github.com/stormcell-io/stormcell/internal/state"
	pb "github.com/stormcell-io/stormcell/proto/stormcell/v1"
)

// uploader stores one executor's chunks of one epoch.
type uploader struct {
	executor *executor
	attempt  *attempt
	epoch    uint64
}

func (u *uploader) putHandle(part *pb.Part, handle []byte) error {
	if len(handle) <= maxInline {
		part.Inline = handle
		return nil
	}
	for chunk := range slices.Chunk(handle, chunkBytes) {
		if err := u.put(part, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (u *uploader) putCapture(part *pb.Part, capture *state.Capture) error {
	if capture == nil {
		return nil
	}
	for chunk := range capture.Chunks() {
		if err := u.put(part, chunk); err != nil {
			return err
		}
	}
	return nil
}

func (u *uploader) put(part *pb.Part, chunk []byte) error {
	return persist(u.attempt.ctx, func(ctx context.Context) error {
		ref, err := u.attempt.epochs.log.Put(ctx, u.attempt.number, u.epoch, chunk)
		if err == nil {
			part.Chunks = append(part.Chunks, ref)
		}
		return err
	}, u.executor.noteOutage)
}

func (e *executor) getChunk(a *attempt, ref *pb.ChunkRef) (chunk []byte, err error) {
	err = persist(a.ctx, func(ctx context.Context) (err error) {
		chunk, err = a.epochs.log.Get(ctx, ref)
		return err
	}, e.noteOutage)
	return chunk, err
}

func (e *executor) noteOutage(err error) {
	const storeNote = -1
	if err == nil {
		e.notes.set(storeNote, "")
	} else {
		e.notes.set(storeNote, "waiting for the state store: "+err.Error())
	}
}
