name: muon_adam
lr: 0.01 # of Adam, which updates the batch norms and the classifier
ratio: 10 # Muon updates the convolutions, at this multiple of that rate.
fixed_norm: true # of the filters, in place of weight decay
momentum: 0.7
rounds: 3 # of the Newton-Schulz iteration
