package redis

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// decodeObject fills a struct from JSON. Unlike those of package json, its errors name the whole path of a key,
// suggest a spelling, and never quote a value, which could be a password.
func decodeObject(text []byte, path string, into reflect.Value) error {
	var values map[string]json.RawMessage
	if json.Unmarshal(text, &values) != nil {
		return fmt.Errorf(`%s is not a JSON object: write it as {"key": "value"}`, cmp.Or(strings.TrimSuffix(path, "."), "the config"))
	}
	fields := map[string]reflect.Value{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if key := field.Tag.Get("json"); key != "" {
			fields[key] = into.FieldByIndex(field.Index)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		field, known := fields[key]
		if !known {
			return unknownKey(path, key, slices.Sorted(maps.Keys(fields)))
		}
		if err := decodeValue(values[key], path+key, field); err != nil {
			return err
		}
	}
	return nil
}

func decodeValue(text []byte, path string, into reflect.Value) error {
	if string(text) == "null" {
		return nil
	}
	var wanted string
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeValue(text, path, into.Elem())
	case reflect.Struct:
		return decodeObject(text, path+".", into)
	case reflect.String:
		wanted = "text in double quotes"
	case reflect.Bool:
		wanted = "true or false"
	case reflect.Slice:
		wanted = `a list, as in ["host:port"]`
	default:
		wanted = fmt.Sprintf("a whole number from 0 to %d", uint64(1)<<into.Type().Bits()-1)
		text = []byte(strings.Trim(string(text), `"`)) // Storm takes "6379" for a number.
	}
	if json.Unmarshal(text, into.Addr().Interface()) != nil {
		return fmt.Errorf("%q has a wrong value: set it to %s", path, wanted)
	}
	return nil
}

func unknownKey(path, key string, known []string) error {
	// What follows a separator is a value that has slipped into the key.
	if end := strings.IndexAny(key, ":=@"); end >= 0 {
		key = key[:end+1]
	}
	key = fmt.Sprintf("%.40s", key)
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(key), strings.ToLower(to)) }
	if nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 1+len(nearest)/4 {
		return fmt.Errorf("%q is not a setting: did you mean %q?", path+key, nearest)
	}
	return fmt.Errorf("%q is not a setting: choose from %s", path+key, strings.Join(known, ", "))
}
