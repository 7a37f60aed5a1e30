package kubetest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// Controller returns credentials of the reference controller's service account,
// with a user agent of their own for [Plane.Requests].
func (p *Plane) Controller(t testing.TB) *rest.Config { return p.Account(t, "trimtab", "trimtab") }

// Account is [Plane.Controller] for any service account.
func (p *Plane) Account(t testing.TB, namespace, name string) *rest.Config {
	t.Helper()
	token, err := p.clientset.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	config := rest.AnonymousClientConfig(p.Admin)
	config.BearerToken, config.UserAgent = token.Status.Token, rand.Text()
	return config
}

// WriteKubeconfig saves the server and token of config for another program.
func WriteKubeconfig(config *rest.Config, path string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "test",
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
	}, path)
}

// A Request is a line of the API server's audit log.
type Request struct {
	Verb     string
	URI      string                                       `json:"requestURI"`
	At       time.Time                                    `json:"requestReceivedTimestamp"`
	Object   struct{ Resource, Subresource, Name string } `json:"objectRef"`
	Response struct{ Code int }                           `json:"responseStatus"`
}

// IsWrite reports whether the request tried to change anything.
func (r Request) IsWrite() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

// IsScale reports whether the request tried to change a count.
func (r Request) IsScale() bool { return r.IsWrite() && r.Object.Subresource == "scale" }

// Requests returns the finished requests that match, of service accounts whose
// user agent begins with agent. It is the server's own record of them.
func (p *Plane) Requests(t testing.TB, agent string, match func(Request) bool) []Request {
	t.Helper()
	log, err := os.ReadFile(p.path("audit.log"))
	require.NoError(t, err)
	var requests []Request
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(`"userAgent":"`+agent)) || !bytes.HasSuffix(line, []byte("\n")) {
			continue
		}
		var r Request
		require.NoError(t, json.Unmarshal(line, &r))
		if match(r) {
			requests = append(requests, r)
		}
	}
	return requests
}
