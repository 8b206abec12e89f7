// The coefficients that have each kind of prior.
array[size(indices_of(kind, STUDENT_T_PRIOR()))] int student = indices_of(kind, STUDENT_T_PRIOR());
array[size(indices_of(kind, NORMAL_PRIOR()))] int gauss = indices_of(kind, NORMAL_PRIOR());
array[size(indices_of(kind, LAPLACE_PRIOR()))] int laplace = indices_of(kind, LAPLACE_PRIOR());
array[size(indices_of(kind, LOCALLY_SCALED_PRIOR()))] int horseshoe
  = indices_of(kind, LOCALLY_SCALED_PRIOR());
