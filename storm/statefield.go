package storm

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// stored is a pointer to a [State], [Timers] or [EventTimers].
type stored interface {
	describe() (schema string, rings bool, err error)
	bind(*Task) error
}

// stateField is where one of those lies in a task's struct.
type stateField struct {
	name, schema string
	rings        bool
	kind         reflect.Type
	// Each offset but the last is that of a pointer to follow.
	path []uintptr
}

// findStates lists the state in the struct that a task points to, and in the structs inside that.
func findStates(task reflect.Type) ([]stateField, error) {
	byValue := task.Kind() == reflect.Struct
	if task.Kind() == reflect.Pointer {
		task = task.Elem()
	}
	fields, err := walkStates(task, "", []uintptr{0})
	if byValue && len(fields) > 0 {
		return nil, fmt.Errorf("it has state, which a copy of its struct could not keep: have open return a *%s", task)
	}
	for i, field := range fields {
		if slices.ContainsFunc(fields[:i], func(other stateField) bool { return other.name == field.name }) {
			err = errors.Join(err, fmt.Errorf("two of its states are named %q: give one another name with a tag, `state:\"name\"`", field.name))
		}
	}
	return fields, err
}

func walkStates(t reflect.Type, prefix string, path []uintptr) (fields []stateField, err error) {
	const maxPointers = 8 // a type may point to itself
	if t.Kind() != reflect.Struct || len(path) > maxPointers {
		return nil, nil
	}
	for f := range t.Fields() {
		name := cmp.Or(f.Tag.Get("state"), prefix+f.Name)
		at := slices.Clone(path)
		at[len(at)-1] += f.Offset
		if isStored(f.Type) {
			schema, rings, schemaErr := reflect.New(f.Type).Interface().(stored).describe()
			if schemaErr != nil {
				err = errors.Join(err, fmt.Errorf("its state %q cannot be stored: %w", name, schemaErr))
			}
			fields = append(fields, stateField{name, schema, rings, f.Type, at})
			continue
		}
		inner := name + "."
		if f.Anonymous {
			inner = prefix
		}
		if f.Type.Kind() == reflect.Pointer && f.Tag.Get("state") != "" {
			f.Type, at = f.Type.Elem(), append(at, 0)
		}
		nested, nestedErr := walkStates(f.Type, inner, at)
		fields, err = append(fields, nested...), errors.Join(err, nestedErr)
	}
	return fields, err
}

// isStored tells the three types from structs that embed them.
func isStored(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[Task]().PkgPath() && reflect.PointerTo(t).Implements(reflect.TypeFor[stored]())
}

// bindStates connects a task's state. The fields are the task's own business, and so mostly unexported.
func bindStates(fields []stateField, task reflect.Value, t *Task) error {
	for _, field := range fields {
		at := unsafe.Add(task.UnsafePointer(), field.path[0])
		for _, offset := range field.path[1:] {
			if at = *(*unsafe.Pointer)(at); at == nil {
				return fmt.Errorf("its state %q is behind a nil pointer: set that in open", field.name)
			}
			at = unsafe.Add(at, offset)
		}
		if err := reflect.NewAt(field.kind, at).Interface().(stored).bind(t); err != nil {
			return fmt.Errorf("its state %q: %w", field.name, err)
		}
	}
	return nil
}
