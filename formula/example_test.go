package formula_test

import (
	"fmt"
	"math"

	"github.com/trimtab-go/trimtab/formula"
)

func Example() {
	f := formula.MustCompile("queue + 30*rps")
	fmt.Println(f.Variables())
	fmt.Println(f.EvalMap(map[string]float64{"queue": 120, "rps": 4}))
	// Output:
	// [queue rps]
	// 240 <nil>
}

func ExampleCompile() {
	_, err := formula.Compile("queue + web-rps", "queue", "web_rps")
	fmt.Println(err)
	// Output: 1:9: unknown name "web"; did you mean "web_rps"?
}

func ExampleFormula_Eval() {
	f := formula.MustCompile("primary ?? backup")
	fmt.Println(f.Eval([]float64{10, 12}))
	fmt.Println(f.Eval([]float64{math.NaN(), 12}))
	fmt.Println(f.Eval([]float64{math.NaN(), math.NaN()}))
	// Output:
	// 10 <nil>
	// 12 <nil>
	// 0 the formula gives nil
}
