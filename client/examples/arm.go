// Bends a robot arm of three links until its tip reaches a target, by gradient descent on the
// angles of its joints. Run it with: go run arm.go
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
)

const program = `
	heading = cumsum(angles, 0)
	tip = [sum(lengths * cos(heading)), sum(lengths * sin(heading))]
	miss = sum((tip - target) ** 2)`

type reply struct {
	Outputs struct{ Miss struct{ Data float64 } }
	Grads   map[string]struct{ Data []float64 }
	Error   *struct{ Message string }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func post(route string, body any) (r reply) {
	url := strings.TrimSuffix(os.Getenv("TENSORD_URL"), "/")
	if url == "" {
		url = "http://127.0.0.1:8470"
	}
	text, err := json.Marshal(body)
	check(err)
	request, err := http.NewRequest("POST", url+route, bytes.NewReader(text))
	check(err)
	if token := os.Getenv("TENSORD_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	check(json.NewDecoder(response.Body).Decode(&r))
	if r.Error != nil {
		log.Fatal("tensord: ", r.Error.Message)
	}
	return r
}

func main() {
	log.SetFlags(0)
	angles := []float64{0.1, 0.1, 0.1}
	inputs := map[string][]float64{"angles": angles, "lengths": {1, 0.8, 0.5}, "target": {0.9, 1.4}}
	for step := 0; step < 1000; step++ {
		r := post("/v1/grad", map[string]any{"program": program, "inputs": inputs, "wrt": "angles"})
		if r.Outputs.Miss.Data < 1e-12 {
			fmt.Printf("reached after %d steps, with angles %.7f\n", step, angles)
			return
		}
		for i, slope := range r.Grads["angles"].Data {
			angles[i] -= 0.1 * slope
		}
	}
	log.Fatal("the target is out of reach")
}
