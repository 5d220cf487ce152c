;;; Runnel with its CUDA plug-in.  This needs the guix-science-nonfree channel,
;;; so it lies outside the directory that .guix-channel publishes.
(define-module (runnel-cuda)
  #:use-module (guix gexp)
  #:use-module (guix packages)
  #:use-module (guix utils)
  #:use-module (guix-science-nonfree packages cuda)
  #:use-module (runnel))

(define-public runnel-cuda
  (package
    (inherit runnel)
    (name "runnel-cuda")
    (arguments
     (substitute-keyword-arguments (package-arguments runnel)
       ((#:configure-flags flags)
        #~(cons "-DRUNNEL_CUDA=ON" (delete "-DRUNNEL_CUDA=OFF" #$flags)))))
    ;; The CUDA runtime is linked statically, so only the build needs it.
    (native-inputs (modify-inputs (package-native-inputs runnel)
                     (append cuda-12)))
    (synopsis "Reproducible implementation of the TensorFlow C API, with CUDA")))
