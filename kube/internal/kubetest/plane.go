// Package kubetest runs a real Kubernetes control plane on loopback for tests.
//
// The plane has no nodes. In their place the package marks pods as running and
// serves metrics.k8s.io through an APIService.
package kubetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Patience is how long a test waits for anything. It is long because a loaded
// machine is no failure.
const Patience = 3 * time.Minute

// A Plane is etcd, an API server and perhaps a controller manager, with the
// reference controller's CRDs and RBAC installed.
type Plane struct {
	// Admin and Client may do anything. Client has no cache.
	Admin  *rest.Config
	Client client.Client

	dir        string
	clientset  *kubernetes.Clientset
	serverArgs []string
	metrics    *httptest.Server
	stopNode   context.CancelFunc
	node       sync.WaitGroup

	etcd, apiServer, controllerManager *Process
}

func start(controllers []string) (_ *Plane, err error) {
	p := &Plane{stopNode: func() {}}
	if p.dir, err = os.MkdirTemp("", "kubetest"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.stop()
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	defer cancel()

	if err := p.startStorageAndServer(ctx); err != nil {
		return nil, err
	}
	for _, name := range []string{"crds.yaml", "rbac.yaml"} {
		if err := p.install(ctx, name); err != nil {
			return nil, fmt.Errorf("installing %s: %w", name, err)
		}
	}
	if len(controllers) == 0 {
		return p, nil
	}
	if err := p.serveMetrics(ctx); err != nil {
		return nil, fmt.Errorf("serving metrics.k8s.io: %w", err)
	}
	p.runPods()
	if err := WriteKubeconfig(p.Admin, p.path("kubeconfig")); err != nil {
		return nil, err
	}
	p.controllerManager, err = p.run("kube-controller-manager",
		"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0",
		"--controllers="+strings.Join(controllers, ","), "--kube-api-qps=500", "--kube-api-burst=500",
		"--horizontal-pod-autoscaler-sync-period=1s")
	return p, err
}

func (p *Plane) startStorageAndServer(ctx context.Context) error {
	addresses, err := FreeAddresses(3)
	if err != nil {
		return err
	}
	store, peer, token := "http://"+addresses[0], "http://"+addresses[1], rand.Text()
	host, port, _ := net.SplitHostPort(addresses[2])
	servingCert, servingKey, certErr := cert.GenerateSelfSignedCertKey(host, nil, nil)
	accountKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	err = errors.Join(certErr, keyErr)
	for name, content := range map[string][]byte{
		"serving.crt": servingCert, "serving.key": servingKey, "accounts.key": accountKey,
		"tokens.csv": []byte(token + ",admin,admin,system:masters\n"), "audit.yaml": []byte(auditPolicy),
	} {
		err = errors.Join(err, os.WriteFile(p.path(name), content, 0o600))
	}
	if err != nil {
		return err
	}

	p.etcd, err = p.run("etcd", "--data-dir=etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	if err != nil {
		return err
	}
	p.serverArgs = []string{
		"--etcd-servers=" + store, "--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--cert-dir=.",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/24",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=kubetest", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--audit-log-maxsize=1000",
	}
	p.Admin = &rest.Config{
		Host: "https://" + addresses[2], BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: servingCert},
	}
	if p.clientset, err = kubernetes.NewForConfig(p.Admin); err != nil {
		return err
	}
	if err := p.startAPIServer(ctx); err != nil {
		return err
	}
	p.Client, err = client.New(p.Admin, client.Options{})
	return err
}

// KillAPIServer begins an outage.
func (p *Plane) KillAPIServer() { p.apiServer.Kill() }

// StartAPIServer ends an outage, and returns once ScaledObjects are served again.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	if err := p.startAPIServer(ctx); err != nil {
		return err
	}
	return p.awaitPath(ctx, "/apis/keda.sh/v1alpha1")
}

func (p *Plane) startAPIServer(ctx context.Context) (err error) {
	if p.apiServer, err = p.run("kube-apiserver", p.serverArgs...); err != nil {
		return err
	}
	return p.awaitPath(ctx, "/readyz")
}

// awaitPath waits until the API server answers a GET of path with success.
func (p *Plane) awaitPath(ctx context.Context, path string) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, Patience, true, func(ctx context.Context) (bool, error) {
		last = p.clientset.RESTClient().Get().AbsPath(path).Do(ctx).Error()
		return last == nil, errors.Join(p.etcd.alive(), p.apiServer.alive())
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", path, errors.Join(err, last))
	}
	return nil
}

func (p *Plane) run(program string, args ...string) (*Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	return StartProcess(cmd, p.path(program+".log"))
}

func (p *Plane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Plane) stop() {
	p.stopNode()
	p.node.Wait()
	p.controllerManager.Kill()
	p.apiServer.Kill()
	p.etcd.Kill()
	if p.metrics != nil {
		p.metrics.Close()
	}
	_ = os.RemoveAll(p.dir) // a temporary folder
}
