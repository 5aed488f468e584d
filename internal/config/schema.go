package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Setting describes one key. It is declared once, as the tags of the struct field that receives its value:
//
//	Workers int `key:"topology.workers" default:"1" range:"1..1000" doc:"Worker processes."`
type Setting struct {
	Key string
	// Default is spelt as after the "=" of an argument. Empty means the zero value.
	Default string
	// Min and Max bound a number, or each number of a list, in the key's unit. Empty means no bound.
	Min, Max string
	Doc      string

	field reflect.StructField
}

// Wanted says which values the setting takes.
func (s Setting) Wanted() string {
	wanted := describeType(s.field.Type, unitOf(s.Key))
	switch {
	case s.Max != "":
		return fmt.Sprintf("%s from %s to %s", wanted, s.Min, s.Max)
	case s.Min != "":
		return fmt.Sprintf("%s, %s or more", wanted, s.Min)
	}
	return wanted
}

func (s Setting) admits(v reflect.Value) bool {
	var n float64
	switch {
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			if !s.admits(item) {
				return false
			}
		}
		return true
	case v.Type() == durationType:
		n = float64(v.Int()) / float64(max(unitOf(s.Key).size, time.Nanosecond))
	case v.CanInt():
		n = float64(v.Int())
	case v.CanFloat():
		n = v.Float()
	}
	low, noLow := strconv.ParseFloat(s.Min, 64)
	high, noHigh := strconv.ParseFloat(s.Max, 64)
	return (noLow != nil || n >= low) && (noHigh != nil || n <= high)
}

// Schema reads settings into a struct of type T.
type Schema[T any] struct {
	// Settings are in the order of their fields.
	Settings []Setting
}

// NewSchema collects the settings from the tags of T and of the structs inside it.
func NewSchema[T any]() Schema[T] {
	return Schema[T]{Settings: settingsOf(reflect.TypeFor[T](), nil)}
}

func settingsOf(t reflect.Type, path []int) []Setting {
	var settings []Setting
	for field := range t.Fields() {
		field.Index = slices.Concat(path, field.Index)
		if key := field.Tag.Get("key"); key != "" {
			low, high, _ := strings.Cut(field.Tag.Get("range"), "..")
			settings = append(settings, Setting{key, field.Tag.Get("default"), low, high, field.Tag.Get("doc"), field})
		} else if field.Type.Kind() == reflect.Struct {
			settings = append(settings, settingsOf(field.Type, field.Index)...)
		}
	}
	return settings
}

// Keys lists the schema's keys.
func (s Schema[T]) Keys() []string {
	keys := make([]string, len(s.Settings))
	for i, setting := range s.Settings {
		keys[i] = setting.Key
	}
	return keys
}

// Parse fills a T from values and the defaults. Its error joins a [KeyError] for each value that does not fit.
func (s Schema[T]) Parse(values Values) (T, error) {
	var parsed T
	var errs []error
	for _, setting := range s.Settings {
		source := values
		if !values.Has(setting.Key) {
			if setting.Default == "" {
				continue
			}
			source = Values{setting.Key: quote(setting.Default)}
		}
		field := reflect.ValueOf(&parsed).Elem().FieldByIndex(setting.field.Index)
		if source.Get(setting.Key, field.Addr().Interface()) != nil || !setting.admits(field) {
			errs = append(errs, source.mustBe(setting.Key, setting.Wanted()))
		}
	}
	return parsed, errors.Join(errs...)
}
