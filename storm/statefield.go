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
	offset       uintptr
}

// findStates lists the state in the struct that a task points to, and in the structs inside that.
func findStates(task reflect.Type) ([]stateField, error) {
	byValue := task.Kind() == reflect.Struct
	if task.Kind() == reflect.Pointer {
		task = task.Elem()
	}
	fields, err := walkStates(task, "", 0)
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

func walkStates(t reflect.Type, prefix string, offset uintptr) (fields []stateField, err error) {
	if t.Kind() != reflect.Struct {
		return nil, nil
	}
	for f := range t.Fields() {
		name := cmp.Or(f.Tag.Get("state"), prefix+f.Name)
		if isStored(f.Type) {
			schema, rings, schemaErr := reflect.New(f.Type).Interface().(stored).describe()
			if schemaErr != nil {
				err = errors.Join(err, fmt.Errorf("its state %q cannot be stored: %w", name, schemaErr))
			}
			fields = append(fields, stateField{name, schema, rings, f.Type, offset + f.Offset})
			continue
		}
		inner := name + "."
		if f.Anonymous {
			inner = prefix
		}
		nested, nestedErr := walkStates(f.Type, inner, offset+f.Offset)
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
		if err := reflect.NewAt(field.kind, unsafe.Add(task.UnsafePointer(), field.offset)).Interface().(stored).bind(t); err != nil {
			return fmt.Errorf("its state %q: %w", field.name, err)
		}
	}
	return nil
}
