// The coefficients that have each kind of prior.
array[size(indices_of(kind, FLAT_PRIOR()))] int flat = indices_of(kind, FLAT_PRIOR());
array[size(indices_of(kind, STUDENT_T_PRIOR()))] int student = indices_of(kind, STUDENT_T_PRIOR());
array[size(indices_of(kind, NORMAL_PRIOR()))] int gauss = indices_of(kind, NORMAL_PRIOR());
array[size(indices_of(kind, LAPLACE_PRIOR()))] int laplace = indices_of(kind, LAPLACE_PRIOR());
array[size(indices_of(kind, LOCALLY_SCALED_PRIOR()))] int locally_scaled
  = indices_of(kind, LOCALLY_SCALED_PRIOR());
array[size(flat) + size(gauss)] int unmixed = append_array(flat, gauss);
