package stormyaml

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/stormcell-io/stormcell/internal/config"
)

// Limits on a file.
const (
	maxBytes    = 1 << 20
	maxExpanded = 4 * maxBytes // its size with every alias written out
	maxDepth    = 32
)

// A source is the settings of one file, and where each stands.
type source struct {
	path, dir string
	values    config.Values
	lines     map[string]int
}

// locate puts the file and line, or the flag, before each fault in err.
func (s source) locate(err error, overrides config.Values) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var located []error
		for _, one := range joined.Unwrap() {
			located = append(located, s.locate(one, overrides))
		}
		return errors.Join(located...)
	}
	fault, ok := errors.AsType[*config.KeyError](err)
	if !ok {
		return err
	}
	if _, overridden := overrides[fault.Key]; overridden || s.lines[fault.Key] == 0 {
		return err
	}
	return fmt.Errorf("%s:%d: %w", s.path, s.lines[fault.Key], err)
}

// A parser flattens a YAML document into JSON values.
type parser struct {
	source
	expanded int
}

func parse(path string, text []byte) (source, error) {
	if len(text) > maxBytes {
		return source{}, fmt.Errorf("%s is larger than the limit of %d MiB: is it the right file?", path, maxBytes>>20)
	}
	p := parser{source: source{path: path, values: config.Values{}, lines: map[string]int{}}}
	loader, err := yaml.NewLoader(bytes.NewReader(text))
	if err != nil {
		return source{}, err
	}
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			return p.source, nil
		} else if err != nil {
			return source{}, p.syntaxError(err, text)
		}
		if err := p.addDocument(&document); err != nil {
			return source{}, err
		}
	}
}

func (p *parser) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", p.path, n.Line, fmt.Sprintf(format, args...))
}

func (p *parser) syntaxError(err error, text []byte) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return fmt.Errorf("%s is not valid YAML: %w", p.path, err)
	case fault.Stage == yaml.ReaderStage:
		return fmt.Errorf("%s is not UTF-8 text (%s): save it as UTF-8", p.path, fault.Message)
	case strings.HasPrefix(fault.Message, "unknown anchor"): // The message quotes what may be a password.
		return fmt.Errorf("%s:%d: a value begins with \"*\" and names no anchor: put it in quotes", p.path, fault.Mark.Line)
	}
	lines := strings.Split(string(text), "\n")
	for _, n := range []int{fault.Mark.Line, fault.ContextMark.Line} {
		if n >= 1 && n <= len(lines) {
			if slip := commonSlip(lines[n-1]); slip != "" {
				return fmt.Errorf("%s:%d: not valid YAML: %s", p.path, n, slip)
			}
		}
	}
	context := ""
	if fault.ContextMsg != "" && fault.ContextMark.Line != fault.Mark.Line {
		context = fmt.Sprintf(", %s from line %d", fault.ContextMsg, fault.ContextMark.Line)
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s%s", p.path, fault.Mark.Line, fault.Message, context)
}

// commonSlip names a fault that the YAML library's message would leave a riddle.
func commonSlip(line string) string {
	switch line = strings.TrimLeft(line, " "); {
	case strings.HasPrefix(line, "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	case strings.Contains(line, "\u00a0"):
		return "replace the no-break space with a plain one"
	}
	return ""
}

func (p *parser) addDocument(document *yaml.Node) error {
	for _, root := range document.Content {
		switch {
		case root.ShortTag() == "!!null":
		case root.Kind != yaml.MappingNode:
			return p.errorf(root, "this is not a list of settings: write each as \"key: value\", with a space after the colon")
		case len(p.values) > 0:
			return p.errorf(root, "a second document starts here: remove the \"---\" before it")
		default:
			if err := p.addSettings("", root, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// addSettings records the entries of a map as settings. Where a map stands for dotted keys, as in
// "nimbus: {seeds: [a]}", it records those.
func (p *parser) addSettings(prefix string, mapping *yaml.Node, depth int) error {
	entries, err := p.entries(mapping, depth)
	if err != nil {
		return err
	}
	for _, e := range entries {
		key := prefix + e.key.Value
		if e.value.Kind == yaml.MappingNode && isSection(key) {
			if err := p.addSettings(key+".", e.value, depth+1); err != nil {
				return err
			}
			continue
		}
		if line, taken := p.lines[key]; taken {
			return p.errorf(e.key, "%s is already set on line %d: remove one", key, line)
		}
		if name, _, found := strings.Cut(key, "="); found {
			return p.errorf(e.key, "%s is followed by \"=\": write it as \"key: value\"", strings.TrimSpace(name))
		}
		if strings.Contains(key, "\u00a0") {
			return p.errorf(e.key, "a key holds a no-break space: replace that with a plain one")
		}
		value, err := p.convert(e.value, depth+1)
		if err != nil {
			return err
		}
		if err := p.values.Set(key, value); err != nil {
			return p.errorf(e.key, "%v", err)
		}
		p.lines[key] = e.key.Line
	}
	return nil
}

// isSection reports whether key is the first words of a known key.
func isSection(key string) bool {
	begins := func(s config.Setting) bool { return strings.HasPrefix(s.Key, key+".") }
	return key == "storm.zookeeper" || slices.ContainsFunc(schema.Settings, begins) || slices.ContainsFunc(topologySettings, begins)
}

var topologySettings = config.TopologySettings()

type entry struct{ key, value *yaml.Node }

// entries lists a map's own entries, then those it merges in with "<<" and does not set itself.
func (p *parser) entries(mapping *yaml.Node, depth int) ([]entry, error) {
	if err := p.spend(mapping, depth); err != nil {
		return nil, err
	}
	var entries []entry
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := follow(pair[0]), follow(pair[1])
		if err := p.spend(key, depth); err != nil {
			return nil, err
		}
		switch line, taken := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, p.errorf(key, "a key is a list or a map: make it plain text")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		case key.ShortTag() == "!!merge":
			merges = append(merges, value)
		case taken:
			return nil, p.errorf(key, "%s is already set on line %d: remove one", key.Value, line)
		default:
			entries, lines[key.Value] = append(entries, entry{key, value}), key.Line
		}
	}
	for _, merge := range merges {
		if follow(merge).Kind != yaml.MappingNode {
			return nil, p.errorf(merge, "only a map can be merged with \"<<\"")
		}
		merged, err := p.entries(follow(merge), depth+1)
		if err != nil {
			return nil, err
		}
		for _, e := range merged {
			if _, taken := lines[e.key.Value]; !taken {
				entries, lines[e.key.Value] = append(entries, e), e.key.Line
			}
		}
	}
	return entries, nil
}

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// spend counts a node against the limits, which also end an alias that contains itself.
func (p *parser) spend(n *yaml.Node, depth int) error {
	p.expanded += len(n.Value) + len(n.Content) + 1
	switch {
	case depth > maxDepth:
		return p.errorf(n, "values are nested more than %d deep: flatten them", maxDepth)
	case p.expanded > maxExpanded:
		return p.errorf(n, "aliases expand the file beyond %d MiB: use fewer", maxExpanded>>20)
	}
	return nil
}

// convert returns a node as a value that JSON can hold.
func (p *parser) convert(n *yaml.Node, depth int) (any, error) {
	if n.Kind == yaml.MappingNode {
		entries, err := p.entries(n, depth)
		object := make(map[string]any, len(entries))
		for i := 0; err == nil && i < len(entries); i++ {
			object[entries[i].key.Value], err = p.convert(entries[i].value, depth+1)
		}
		return object, err
	}
	err := p.spend(n, depth)
	if n.Kind == yaml.ScalarNode {
		if swallowed(n) {
			return nil, p.errorf(n, "a value begins with \"!\" or \"&\", which YAML does not read as text: put it in quotes")
		}
		return scalar(n), err
	}
	list := make([]any, len(n.Content))
	for i := 0; err == nil && i < len(list); i++ {
		list[i], err = p.convert(follow(n.Content[i]), depth+1)
	}
	return list, err
}

var scalarTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp"}

// swallowed reports whether YAML took a scalar's text, such as a password, for a tag or an anchor.
func swallowed(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return !slices.Contains(scalarTags, n.ShortTag())
	}
	return n.Anchor != "" && n.Value == "" && n.Style == 0
}

// scalar types a plain word as YAML 1.1 does, but keeps the spelling wherever typing would lose it: a version 1.10
// stays 1.10, and an id 007 is text that still reads as the number 7.
func scalar(n *yaml.Node) any {
	if b, ok := config.ParseBool(n.Value); ok && (n.Style == 0 || n.ShortTag() == "!!bool") {
		return b
	}
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!int", "!!float":
		digits := strings.TrimPrefix(strings.ReplaceAll(n.Value, "_", ""), "+")
		if json.Valid([]byte(digits)) && strings.Trim(digits, "0123456789+-.eE") == "" {
			return json.Number(digits)
		}
		var hex int64
		if strings.HasPrefix(digits, "0x") && n.Decode(&hex) == nil {
			return hex
		}
	}
	return n.Value
}
