package storm

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stormcell-io/stormcell/internal/runtime"
)

// signatures gives the types that each optional method may have.
type signatures map[string][]reflect.Type

var plainHook = []reflect.Type{reflect.TypeFor[func() error]()}

var spoutSignatures = signatures{
	"Ack":      {reflect.TypeFor[func(uint64)]()},
	"Fail":     {reflect.TypeFor[func(uint64, error)]()},
	"Activate": plainHook, "Deactivate": plainHook, "Close": plainHook,
}

// noOutput stands for the output type of a bolt that has no single one.
type noOutput struct{}

func boltSignatures[O any]() signatures {
	emitting := plainHook
	if reflect.TypeFor[O]() != reflect.TypeFor[noOutput]() {
		emitting = []reflect.Type{reflect.TypeFor[func(*Out[O]) error](), plainHook[0]}
	}
	return signatures{"Tick": emitting, "Flush": emitting, "Finish": emitting, "Close": plainHook}
}

// checkHooks refuses a method that is named as a hook and would never be called. An interface type says little, so
// the value behind one is checked again when a task opens.
func checkHooks(t reflect.Type, allowed signatures) error {
	if t.Kind() == reflect.Interface {
		return nil
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(allowed)) {
		method := reflect.Zero(t).MethodByName(name)
		if _, onPointer := reflect.PointerTo(t).MethodByName(name); !method.IsValid() && onPointer {
			errs = append(errs, fmt.Errorf("its method %s has a pointer receiver and would never be called: have open return a *%s", name, t))
		} else if method.IsValid() && !slices.Contains(allowed[name], method.Type()) {
			var wanted []string
			for _, signature := range allowed[name] {
				wanted = append(wanted, signature.String())
			}
			errs = append(errs, fmt.Errorf("its method %s is a %s and would never be called: make it a %s, or rename it",
				name, method.Type(), strings.Join(wanted, " or a ")))
		}
	}
	return errors.Join(errs...)
}

var errNilTask = errors.New("its open function returned nil and no error")

func commonHooks(task reflect.Value, allowed signatures) (h runtime.Hooks, err error) {
	if !task.IsValid() || task.Kind() == reflect.Pointer && task.IsNil() {
		return h, errNilTask
	}
	if t, ok := reflect.TypeAssert[interface{ Close() error }](task); ok {
		h.Close = t.Close
	}
	return h, checkHooks(task.Type(), allowed)
}

func spoutHooks(task reflect.Value, next func() error) (runtime.Hooks, error) {
	h, err := commonHooks(task, spoutSignatures)
	if err != nil {
		return h, err
	}
	h.Next = next
	spout := task.Interface()
	if s, ok := spout.(interface{ Ack(uint64) }); ok {
		h.Ack = s.Ack
	}
	if s, ok := spout.(interface{ Fail(uint64, error) }); ok {
		h.Fail = s.Fail
	}
	if s, ok := spout.(interface{ Activate() error }); ok {
		h.Activate = s.Activate
	}
	if s, ok := spout.(interface{ Deactivate() error }); ok {
		h.Deactivate = s.Deactivate
	}
	return h, nil
}

func boltHooks[O any](task reflect.Value, out *Out[O]) (runtime.Hooks, error) {
	h, err := commonHooks(task, boltSignatures[O]())
	if err != nil {
		return h, err
	}
	h.Tick = emittingHook(task.MethodByName("Tick"), out)
	h.Flush = emittingHook(task.MethodByName("Flush"), out)
	h.Finish = emittingHook(task.MethodByName("Finish"), out)
	return h, nil
}

func emittingHook[O any](method reflect.Value, out *Out[O]) func() error {
	if !method.IsValid() {
		return nil
	}
	if hook, ok := reflect.TypeAssert[func(*Out[O]) error](method); ok {
		return func() error { return hook(out) }
	}
	return method.Interface().(func() error)
}
