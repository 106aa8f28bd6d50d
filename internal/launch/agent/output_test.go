package agent

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

func TestLibraryTextsWaitForABlockedReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window, texts = 64 << 10, 1000
		o, text := newOutput(tree.NewLink(nil, io.Discard), 0, window), strings.Repeat("x", 1<<10)
		sent := make(chan struct{}, texts)
		go func() {
			for range texts {
				o.awaitLogRoom()
				o.log(text)
				sent <- struct{}{}
			}
		}()
		synctest.Wait()
		if n := len(sent); n*len(text) <= window || n > texts/2 {
			t.Errorf("%d texts were sent with no credit", n)
		}
		o.credit(texts * msg.Cost(len(text)))
		synctest.Wait()
		if len(sent) != texts {
			t.Errorf("only %d texts were sent in the end", len(sent))
		}
	})
}
