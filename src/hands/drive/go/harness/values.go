// Makes a value of any type from the texts of one attempt, and calls a function with such values.
package main

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"strconv"
	"time"
)

const (
	maxNesting = 4
	// Constructors may need each other.
	maxMakerCalls = 16
	// A hidden type's method is tried on the results of this many functions.
	maxReceivers = 8
	plainNumber  = 7
)

type entry struct {
	function reflect.Value
	isMethod bool
	// The name of a method of a type that is not exported, which only a result can lead to.
	hidden string
	// The place of the parameter that takes a wallet's key, or -1.
	key int
	// Its result may hold a credential, and serves only as a receiver.
	readsSettings bool
}

func function(value interface{}, key int) entry {
	return entry{function: reflect.ValueOf(value), key: key}
}

func method(value interface{}, key int) entry {
	if key >= 0 {
		key++
	}
	return entry{function: reflect.ValueOf(value), isMethod: true, key: key}
}

func hiddenMethod(name string, key int) entry {
	return entry{hidden: name, key: key}
}

// The functions that make a value of one of the package's own types, the free ones first. A plain result could
// hold a credential, which the harness would then have passed on.
var makers []entry

func learnMakers(calls []*call) {
	for _, call := range calls {
		found := entries[call.number]()
		if found.hidden != "" || found.function.Type().NumOut() == 0 {
			continue
		}
		made := found.function.Type().Out(0)
		if made.Kind() == reflect.Ptr {
			made = made.Elem()
		}
		isPlain := made.Kind() == reflect.String || made.Kind() == reflect.Slice || made.Kind() == reflect.Map
		if ownPackages[made.PkgPath()] && !isPlain {
			found.readsSettings = call.readsSettings
			makers = append(makers, found)
		}
	}
}

type input struct {
	keys, texts          []string
	numbers              []int64
	nextText, nextNumber int
	variant              int
	makerCalls           int
	isReceiver           bool
}

// Says whether the function was reached.
func try(attempt attempt, variant int) (isReached bool) {
	defer func() { recover() }()
	in := &input{keys: attempt.call.keys, variant: variant}
	for _, text := range attempt.texts {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			in.numbers = append(in.numbers, number)
		} else {
			in.texts = append(in.texts, text)
		}
	}
	if len(in.texts) == 0 {
		in.texts = append(append(in.texts, attempt.texts...), settings["word"])
	}
	if len(in.numbers) == 0 {
		in.numbers = []int64{plainNumber}
	}
	found := entries[attempt.call.number]()
	if found.hidden == "" {
		isReached = true
		in.invoke(found, 0)
		return
	}
	receivers := 0
	for _, maker := range makers {
		if _, has := maker.function.Type().Out(0).MethodByName(found.hidden); has && receivers < maxReceivers {
			receivers++
			if receiver := in.resultOf(maker, 1); receiver.IsValid() {
				isReached = true
				in.resultOf(entry{function: receiver.MethodByName(found.hidden), key: found.key}, 0)
			}
		}
	}
	return
}

func (in *input) invoke(callee entry, nesting int) []reflect.Value {
	kind := callee.function.Type()
	arguments := make([]reflect.Value, kind.NumIn())
	for at := range arguments {
		own := *in
		own.isReceiver = at == 0 && callee.isMethod
		if at == callee.key {
			own.texts = []string{settings["key"]}
		}
		arguments[at] = own.value(kind.In(at), nesting)
		in.makerCalls = own.makerCalls
		// A receiver leaves the texts to the parameters.
		if at != callee.key && !own.isReceiver {
			*in = own
		}
	}
	if kind.IsVariadic() {
		return callee.function.CallSlice(arguments)
	}
	return callee.function.Call(arguments)
}

// The first result, which is not valid if it is nil or the function has panicked.
func (in *input) resultOf(callee entry, nesting int) (result reflect.Value) {
	defer func() { recover() }()
	own := *in
	defer func() { in.makerCalls = own.makerCalls }()
	first := own.invoke(callee, nesting)[0]
	if kind := first.Kind(); (kind == reflect.Ptr || kind == reflect.Interface || kind == reflect.Func) && first.IsNil() {
		return
	}
	return first
}

func (in *input) text() string {
	in.nextText++
	return in.texts[(in.nextText-1)%len(in.texts)]
}

func (in *input) number() int64 {
	in.nextNumber++
	return in.numbers[(in.nextNumber-1)%len(in.numbers)]
}

// What one of the package's own functions makes of this type.
func (in *input) made(kind reflect.Type, nesting int) reflect.Value {
	for _, maker := range makers {
		out := maker.function.Type().Out(0)
		fits := out == kind || (kind.Kind() == reflect.Interface && kind.NumMethod() > 0 && out.Implements(kind))
		isPointed := kind.Kind() == reflect.Ptr && kind.Elem() == out
		if maker.isMethod && (maker.function.Type().In(0) == kind || maker.function.Type().In(0).Elem() == kind) {
			continue
		}
		if !(fits || isPointed) || (maker.readsSettings && !in.isReceiver) || in.makerCalls >= maxMakerCalls {
			continue
		}
		in.makerCalls++
		result := in.resultOf(maker, nesting+1)
		if result.IsValid() && isPointed {
			pointer := reflect.New(out)
			pointer.Elem().Set(result)
			return pointer
		} else if result.IsValid() {
			return result
		}
	}
	return reflect.Value{}
}

func (in *input) value(kind reflect.Type, nesting int) reflect.Value {
	value := reflect.New(kind).Elem()
	if nesting > maxNesting {
		return value
	}
	// Fields and plain values are filled from the texts, which a maker might not do, so the two ways take turns.
	if in.variant%2 == 0 || kind.Kind() == reflect.Interface || hasHiddenFields(kind) {
		if made := in.made(kind, nesting); made.IsValid() {
			return made
		}
	}
	switch kind.Kind() {
	case reflect.String:
		value.SetString(in.text())
	case reflect.Bool:
		value.SetBool(in.variant%2 == 0)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		if kind == reflect.TypeOf(time.Second) {
			// Long enough for a request, and short enough to sleep through.
			value.SetInt(int64(patience / 20))
		} else {
			value.SetInt(in.number())
		}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		value.SetUint(uint64(in.number()))
	case reflect.Float32, reflect.Float64:
		value.SetFloat(float64(in.number()))
	case reflect.Slice:
		if kind.Elem().Kind() == reflect.Uint8 {
			value.SetBytes([]byte(in.text()))
		} else {
			value.Set(reflect.Append(value, in.value(kind.Elem(), nesting+1)))
		}
	case reflect.Map:
		in.fillMap(value, nesting)
	case reflect.Ptr:
		value.Set(reflect.New(kind.Elem()))
		value.Elem().Set(in.value(kind.Elem(), nesting+1))
	case reflect.Struct:
		for at := 0; at < kind.NumField(); at++ {
			if value.Field(at).CanSet() {
				value.Field(at).Set(in.value(kind.Field(at).Type, nesting+1))
			}
		}
	case reflect.Chan:
		value.Set(reflect.MakeChan(reflect.ChanOf(reflect.BothDir, kind.Elem()), maxMakerCalls))
	case reflect.Func:
		value.Set(idleFunction(kind))
	case reflect.Interface:
		text := in.text()
		for _, known := range []interface{}{text, context.Background(), bytes.NewBufferString(text), errors.New(text)} {
			if reflect.TypeOf(known).Implements(kind) {
				value.Set(reflect.ValueOf(known))
				break
			}
		}
	}
	return value
}

func hasHiddenFields(kind reflect.Type) bool {
	if kind.Kind() == reflect.Ptr {
		kind = kind.Elem()
	}
	for at := 0; kind.Kind() == reflect.Struct && at < kind.NumField(); at++ {
		if kind.Field(at).PkgPath != "" {
			return true
		}
	}
	return false
}

// Every key that the function may look up has the same value.
func (in *input) fillMap(value reflect.Value, nesting int) {
	kind := value.Type()
	value.Set(reflect.MakeMap(kind))
	item := in.value(kind.Elem(), nesting+1)
	if kind.Key().Kind() != reflect.String {
		return
	}
	for _, key := range append([]string{settings["word"]}, in.keys...) {
		value.SetMapIndex(reflect.ValueOf(key).Convert(kind.Key()), item)
	}
}

func idleFunction(kind reflect.Type) reflect.Value {
	return reflect.MakeFunc(kind, func([]reflect.Value) (results []reflect.Value) {
		for at := 0; at < kind.NumOut(); at++ {
			results = append(results, reflect.Zero(kind.Out(at)))
		}
		return
	})
}
